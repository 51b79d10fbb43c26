# SPDX-License-Identifier: MIT
# The Rust binding: its generator, suite, linter and benchmark.

rust_folder=$root/bindings/rust
rust_generated=$rust_folder/perfattach-sys/src/generated

# Other versions generate different output. This is Debian 12's.
rust_bindgen_version=0.60
# What the dependencies of peers/ and perfattach-telemetry/ need.
rust_for_peers=1.85
rust_for_criterion=1.86

# rust_skip WHAT WHY
rust_skip() {
    [[ ! ${CI:-} ]] || die "CI may not skip $1: $2"
    say "skipping $1: $2"
}

# rust_prepare [COMMAND:PACKAGE...]: installs the distribution's toolchain where there is none.
rust_prepare() {
    local tool missing=()
    for tool in cargo:cargo rustc:rustc "$@"; do
        "${tool%:*}" --version &>/dev/null || missing+=("${tool#*:}")
    done
    need gcc libc6-dev git pkgconf "${missing[@]}"
    # One directory and one profile, so that the suite and the linter share libbpf's objects.
    export CARGO_TARGET_DIR=$builds/rust CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
}

# rust_cargo FOLDER COMMAND [ARGUMENT...]: FOLDER is . for the core crates, or another workspace.
rust_cargo() {
    (cd "$rust_folder/$1" && cargo "$2" --locked --quiet "${@:3}")
}

# rust_can_build_peers WHAT [VERSION]: reports WHAT as skipped if Rust is older than peers/ needs, or
# than VERSION.
rust_can_build_peers() {
    local version needed=${2:-$rust_for_peers}
    version=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$needed" "$version" | sort -CV && return
    rust_skip "$1" "it needs Rust $needed, and this is $version"
    return 1
}

rust_need_for_peers() {
    need make clang libbpf-dev libelf-dev zlib1g-dev
}

# rust_bindgen TARGET OPTION...: clang's own <stdint.h> keeps the C library's types out of the output.
rust_bindgen() {
    bindgen "$root/include/perfattach/perfattach.h" --allowlist-file '.*/include/perfattach/.*' \
        --no-recursive-allowlist --allowlist-type perf_event_attr --size_t-is-usize \
        --with-derive-default --no-prepend-enum-name --no-layout-tests --no-doc-comments \
        --disable-header-comment --no-rustfmt-bindings "${@:2}" \
        -- "--target=$1-linux-gnu" -ffreestanding -nostdlibinc "-I$root/include" |
        rustfmt --config-path "$rust_folder/rustfmt.toml"
}

# rust_generate FOLDER TARGET
rust_generate() {
    local banner=$'// SPDX-License-Identifier: MIT\n' types functions
    banner+='// Written by bindgen from include/perfattach. Do not edit: run ./dev generate.'
    types=$(rust_bindgen "$2" --generate types,vars)
    functions=$(rust_bindgen "$2" --generate functions)
    mkdir -p "$1"
    printf '%s\n\n%s\n' "$banner" "$types" >"$1/types.rs"
    printf '%s\n\nfunctions! {\n%s\n}\n' "$banner" "$functions" >"$1/functions.rs"
}

rust_has_our_bindgen() {
    [[ $(bindgen --version) == "bindgen $rust_bindgen_version."* ]]
}

generator_rust() {
    rust_prepare rustfmt:rustfmt
    need bindgen clang
    rust_has_our_bindgen || die "the raw layer is written by bindgen $rust_bindgen_version"
    rust_generate "$rust_generated" x86_64
}

rust_check_generated() {
    local target
    if ! rust_has_our_bindgen; then
        rust_skip "the check for stale files" "it needs bindgen $rust_bindgen_version"
        return
    fi
    # Between them these have both word sizes, byte orders and signs of char.
    for target in x86_64 aarch64 i686 s390x; do
        rust_generate "$builds/rust/generated/$target" $target
        diff -ru "$rust_generated" "$builds/rust/generated/$target" ||
            die "the raw Rust layer is stale, or differs on $target; run ./dev generate"
    done
}

rust_check_exports() {
    local name names
    names=$(exported_names)
    for name in $names; do
        grep -qF "pub fn $name(" "$rust_generated/functions.rs" || die "perfattach-sys lacks $name"
        grep -rqE "^[^/]*\b$name\b" "$rust_folder/perfattach/src" ||
            die "the perfattach crate never calls $name"
    done
}

linter_rust() {
    local feature empty=$builds/rust/empty
    rust_prepare rustfmt:rustfmt cargo-clippy:rust-clippy
    need bindgen clang
    rust_check_generated
    rust_check_exports
    find "$rust_folder" \( -name generated -o -name target \) -prune -o -name '*.rs' \
        -exec rustfmt --check --edition 2021 {} +
    rust_cargo . clippy --all-targets -- -D warnings
    # Nothing is linked here, so an empty archive will do.
    mkdir -p "$empty"
    : >"$empty/libperfattach.a"
    printf '%s\n' "libdir=$empty" {Name,Description,Version}': 0' >"$empty/perfattach.pc"
    for feature in pkg-config static; do
        PKG_CONFIG_PATH=$empty rust_cargo . clippy -p perfattach-sys --features $feature -- -D warnings
    done
    RUSTDOCFLAGS='-D warnings' rust_cargo . doc --no-deps
    if rust_can_build_peers "clippy on the crates with dependencies"; then
        rust_need_for_peers
        rust_cargo peers clippy --all-targets --all-features -- -D warnings
        rust_cargo perfattach-telemetry clippy --all-targets --all-features -- -D warnings
        RUSTDOCFLAGS='-D warnings' rust_cargo perfattach-telemetry doc --no-deps --all-features
    fi
}

# Debian 12 has the oldest Rust that the core crates support, but rustup's comes first on the path.
rust_with_distribution() {
    PATH=/usr/bin:$PATH CARGO_TARGET_DIR=$builds/rust/distribution "$@"
}

# rust_example NAME PATTERN...: runs an example, whose output must match each pattern.
rust_example() {
    local output pattern
    output=$(with_library rust_cargo . run --example "$1")
    for pattern in "${@:2}"; do
        grep -qE "$pattern" <<<"$output" || die "the $1 example did not print '$pattern': $output"
    done
}

# The samples in the docs and the examples cannot skip by themselves, and some need root.
rust_test_samples() {
    with_library rust_cargo . test --doc
    rust_example stat '^Finding 148933 primes' ' [1-9][0-9]* +page-faults$'
    rust_example profile '^[1-9][0-9]* samples, ' '^ +profile::collatz_steps$'
    rust_example attach '^CPU [0-9]+: [1-9][0-9]* firings$'
    stage "a crate outside the checkout" \
        rust_with_distribution "$rust_folder/outside.sh" "$library_folder"
}

rust_test_peers() {
    rust_need_for_peers
    with_library rust_cargo peers test --features loader --test libbpf_rs
    rust_cargo peers build --features loader --example agent
    with_library "$root/tests/install/agent.sh" "$CARGO_TARGET_DIR/debug/examples/agent"
    local output
    output=$(with_library rust_cargo peers test --features loader --doc -- --ignored) || true
    [[ $output == *'test result: ok. '[1-9]* ]] || die "the manual's libbpf-rs sample: $output"
}

# Its arguments go to `cargo test` for the core crates, and then nothing else is run.
suite_rust() {
    local crate
    rust_prepare
    use_installed_library
    if (($# > 0)); then
        with_library rust_cargo . test "$@"
        return
    fi
    need cargo rustc binutils
    with_library rust_cargo . test --test api
    rust_with_distribution rust_cargo . check --all-targets
    for crate in perfattach-sys perfattach; do
        rust_cargo . package --offline --allow-dirty --package $crate
    done
    if ((EUID != 0)); then
        rust_skip "the samples, the examples, the outside crate and libbpf-rs" "they need root"
        return
    fi
    rust_test_samples
    if rust_can_build_peers "the tests of perfattach-telemetry and with libbpf-rs"; then
        stage "libbpf-rs" rust_test_peers
        stage "perfattach-telemetry" with_library rust_cargo perfattach-telemetry test --all-features
    fi
}

# Criterion compiles too slowly for CI.
suite_criterion() {
    rust_prepare cargo-clippy:rust-clippy
    rust_can_build_peers "perfattach-criterion" $rust_for_criterion || return 0
    use_installed_library
    rust_cargo perfattach-criterion clippy --all-targets -- -D warnings
    RUSTDOCFLAGS='-D warnings' rust_cargo perfattach-criterion doc --no-deps
    with_library rust_cargo perfattach-criterion test
}

benchmark_rust() {
    rust_prepare
    use_installed_library
    if rust_can_build_peers "the benchmark"; then
        with_library rust_cargo peers bench --features benchmark --bench read
    fi
}

# Its arguments are files. By default they are this library as it ships, and Go's compiler.
benchmark_symbolizer() {
    local files=("$@") PERFATTACH_PREFIX=$builds/bench/prefix
    rust_prepare
    need "${bench_packages[@]}" llvm-19 binutils
    configure bench "${bench_options[@]}"
    compile bench src/all
    cmake --install "$builds/bench" --prefix "$PERFATTACH_PREFIX" >/dev/null
    use_installed_library
    if (($# == 0)); then
        go_prepare
        files=("$(realpath "$library_folder/libperfattach.so.0")" "$builds/go/compile")
        go build -o "${files[1]}" cmd/compile
    fi
    if rust_can_build_peers "the benchmark"; then
        LLVM_SYMBOLIZER=llvm-symbolizer-19 with_library \
            rust_cargo peers bench --features symbolizers --bench symbolize -- "${files[@]}"
    fi
}
