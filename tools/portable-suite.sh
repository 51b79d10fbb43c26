# The suite that uses a portable build as a service would. A function portable_check_NAME runs in an
# empty directory, with $libc, its $prefix and $sysroot, and this machine's compiler for it in $CC.

# in_empty_root PROGRAM ARGUMENT...: the root has the program, /proc and /sys.
in_empty_root() {
    rm -rf empty
    mkdir -p empty/{proc,sys}
    cp "$1" empty/program
    # shellcheck disable=SC2016
    unshare --mount sh -euc 'mount -t proc proc empty/proc; mount -t sysfs -o ro sysfs empty/sys
        exec env -i LIBBPF_LOG_LEVEL="${LIBBPF_LOG_LEVEL:-info}" "$(command -v chroot)" empty /program "$@"' - "${@:2}"
}

# prints PATTERN COMMAND...
prints() {
    local output
    output=$("${@:2}" 2>&1) || die "${*:2} failed: ${output:0:2000}"
    grep -qE -- "$1" <<<"$output" || die "${*:2} did not print /$1/: ${output:0:2000}"
}

# check_service COMMAND...: runs tests/portable/service.c with each source.
check_service() {
    local source
    for source in ring bpf; do
        # With this, any libbpf that has not been silenced prints.
        LIBBPF_LOG_LEVEL=debug "$@" $source >profile 2>errors || die "$* failed: $(<errors)"
        [[ ! -s errors ]] || die "$* printed: $(head errors)"
        # Expect about 125 samples in work().
        awk '/;profile_self;work[; ]/ { n += $NF } END { exit n < 60 }' profile ||
            die "the $source profile of $* lacks its work: $(head profile)"
    done
}

# build_service ARGUMENT...: its own libbpf and zlib are this machine's, or for musl the sysroot's.
build_service() {
    local own=()
    [[ $libc == glibc ]] || own=(-idirafter "$sysroot/usr/include" "$sysroot"/usr/lib/lib{bpf,elf,z}.a)
    [[ $libc == musl ]] || read -ra own < <(pkg-config --static --libs libbpf)
    "$CC" -D_GNU_SOURCE -O2 -g -fno-optimize-sibling-calls -Wall -Wextra -Werror -Wno-missing-field-initializers \
        -o service "$root/tests/portable/service.c" "$@" "${own[@]}" -Wl,--fatal-warnings
}

portable_check_files() {
    local library=$prefix/lib/libperfattach.so.0 newest name
    ! readelf --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
        grep -vE '^(libc|libdl|libm|libpthread|ld-linux[-_a-z0-9]*)\.so' || die "the library needs these"
    newest=$({ echo GLIBC_2.28 && nm --dynamic "$library"; } | grep -o 'GLIBC_.*' | sort -V | tail -n 1)
    [[ $newest == GLIBC_2.28 ]] || die "the library needs $newest"
    (($(stat --format=%s "$library") <= 4000000)) || die "the library is above 4 MB"
    diff <(exported_names | sort) <(nm --dynamic --defined-only "$library" |
        awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort) || die "the library's exports differ"
    diff <(exported_names | sort) <(nm --extern-only --defined-only "$prefix/lib/libperfattach.a" |
        awk 'NF == 3 { print $3 }' | sort) || die "the archive's exports differ"
    for name in "${portable_sources[@]%/*}" "$libc"; do
        grep -qiE --directories=skip 'licen[cs]e' "$prefix/share/licenses/$name"/* </dev/null ||
            die "there is no licence of $name"
    done
    ! grep -rlF -e "$root" -e "$builds" "$prefix" || die "these name a folder of the build"
}

portable_check_command() {
    prints '[1-9][0-9,]* +page-faults' in_empty_root "$prefix/bin/perfattach" stat -- /program --version
    prints '"check":"uprobes","ok":true' in_empty_root "$prefix/bin/perfattach" doctor --json
    build_service -static -I"$prefix/include" "$prefix/lib/libperfattach.a" -lm
    prints 'profile_self;work' "$prefix/bin/perfattach" profile -F 499 --format folded -o /dev/stdout -- ./service
    prints '(;program\+0x[0-9a-f]+){6}' in_empty_root "$prefix/bin/perfattach" profile -F 9999 --format folded \
        -o /proc/self/fd/1 -- /program list
    # shellcheck disable=SC2016
    prints 'no event has this name' sh -c '! "$0" stat -e no-such-event -- true' "$prefix/bin/perfattach"
}

portable_check_static() {
    local flags
    read -ra flags < <(pkg-config --static --cflags --libs perfattach)
    build_service -static "${flags[@]}"
    check_service in_empty_root service
    mkdir project
    cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(service C)
find_package(perfattach 0.2 REQUIRED)
add_executable(count "$root/docs/examples/count.c")
target_link_libraries(count perfattach::static -static)
END
    cmake -S project -B project/build -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build project/build >/dev/null
    prints 'page faults' in_empty_root project/build/count
}

portable_check_shared() {
    local flags link
    read -ra flags < <(pkg-config --cflags --libs perfattach)
    build_service "${flags[@]}" -Wl,-rpath,"$prefix/lib"
    check_service ./service
    [[ $libc == glibc ]] || return 0
    "$sysroot/bin/cc" -o count "$root/docs/examples/count.c" "${flags[@]}"
    prints 'page faults' "$sysroot"/lib64/ld-2.28.so --library-path "$sysroot/lib64:$prefix/lib" ./count
    for link in -Wl,-rpath,"$prefix/lib" -static; do
        g++ -o exceptions "$root/tests/portable/exceptions.cpp" "${flags[@]}" "$link"
        ./exceptions || die "exceptions went wrong with $link"
    done
}

# manual_sample PAGE LANGUAGE WORD: the page's first code block that has the word.
manual_sample() {
    awk -v start='```'"$2" -v word="$3" '$0 == "```" && inside && index(text, word) { printf "%s", text; exit }
        /^```/ { inside = index($0, start) == 1; text = ""; next } { text = text $0 "\n" }' "$root/docs/$1" |
        grep '' || die "docs/$1 has no $2 block with $3"
}

portable_check_go() {
    go_prepare
    printf 'module service\n\ngo 1.19\n' >go.mod
    go mod edit -require perfattach.invalid/perfattach@v0.0.0 -replace perfattach.invalid/perfattach="$go_folder"
    manual_sample go.md go go:embed >main.go
    cp "$prefix/lib/libperfattach.so.0" .
    go build
    prints '^page-faults: [1-9]' ./service

    cp "$go_folder/examples/profile/main.go" .
    # Go's cache knows nothing of the archive, or of which one pkg-config finds.
    manual_sample go.md sh perfattach_static | CLONE=$root CGO_CFLAGS="-O2 -DBUILD=$RANDOM" sh -eu
    prints ';main\.work;.*main\.fibonacci [0-9]+$' in_empty_root service
}

# Where Rust has no standard library for musl, one is built from its source, with our toolchain.
use_rust_musl() {
    local source=$PWD/rust-src
    [[ ! -d $(rustc --print target-libdir --target "$CARGO_BUILD_TARGET") ]] || return 0
    micromamba create --quiet --yes --no-deps --prefix "$source" --override-channels \
        --channel conda-forge "rust-src=$(rustc --version | cut -d' ' -f2)"
    export __CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library RUSTC_BOOTSTRAP=1
    export CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
    export RUSTFLAGS="-C linker=$sysroot/bin/cc -C link-self-contained=no -C link-arg=$sysroot/unwind-tables.ld"
}

portable_check_rust() {
    rust_prepare
    export CARGO_TARGET_DIR=$PWD/target CARGO_BUILD_TARGET
    CARGO_BUILD_TARGET=${processors[$(host_arch)]}-unknown-linux-${libc/glibc/gnu}
    local program=target/$CARGO_BUILD_TARGET/debug/service
    cargo init --quiet --vcs none --name service
    cargo add --quiet --offline --path "$rust_folder/perfattach"
    manual_sample rust.md rs load_from_bytes >src/main.rs
    cp "$prefix/lib/libperfattach.so.0" src
    if [[ $libc == musl ]]; then
        use_rust_musl
    else
        cargo build --quiet
        prints '^[1-9][0-9]* page faults' "$program"
        export RUSTFLAGS='-C target-feature=+crt-static'
    fi
    cargo build --quiet
    # shellcheck disable=SC2016
    prints 'statically linked' sh -c '! "$0"' "$program"
    cp "$rust_folder/perfattach/examples/profile.rs" src/main.rs
    cargo build --quiet --features perfattach/static
    prints '^ +service::collatz_steps$' in_empty_root "$program"
}

library_cmocka() {
    install_with_cmake "$source_folder" -DBUILD_SHARED_LIBS=OFF -DWITH_EXAMPLES=OFF
}

# The API tests and the host tests. For glibc they need a newer version than the sysroot's, so they
# come from the native build, and find the library by its name.
portable_check_api() {
    # meter_untraced replaces a function of libbpf, which is impossible if libbpf is built in.
    local cmocka spared=(--exclude-regex meter_untraced)
    if [[ $libc == glibc ]]; then
        TEST_THOROUGH=1 LD_LIBRARY_PATH=$prefix/lib suite_native --label-regex '^(api|native|host)$' "${spared[@]}"
        return
    fi
    # The tests' expected values assume workers that are built for glibc.
    need "${test_packages[@]}"
    configure_native
    compile native
    cmocka=$(cached fetch_sources "$(host_arch)" cmocka/trixie)
    unpack_package cmocka "$cmocka"
    build_library cmocka
    configure "portable/tests-$libc" --toolchain "$sysroot/toolchain.cmake" -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS=-g1 -DPERFATTACH_WERROR=ON -DPERFATTACH_TESTS=installed \
        -DPERFATTACH_WORKERS="$builds/native" \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-multiple-definition -Dperfattach_DIR="$prefix/lib/cmake/perfattach"
    compile "portable/tests-$libc"
    run_ctest "portable/tests-$libc" "${spared[@]}"
}

# run_portable_check NAME
run_portable_check() {
    local prefix=$portable_folder/$libc sysroot=$portable_folder/sysroot-$libc
    local -A compilers=([glibc]=gcc [musl]=musl-gcc)
    cd "$scratch" || exit
    [[ $1 == api ]] || export CC=${compilers[$libc]} PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    "portable_check_$1"
}

# Its arguments are glibc, musl and the names of checks. The default is all of each.
suite_portable() {
    local libc name libcs=() names=()
    for name in "$@"; do
        if [[ $name == @(glibc|musl) ]]; then libcs+=("$name"); else names+=("$name"); fi
    done
    ((${#libcs[@]} > 0)) || libcs=(glibc musl)
    ((${#names[@]} > 0)) || mapfile -t names < <(defined portable_check)
    need "${test_build_packages[@]}" musl-tools
    for libc in "${libcs[@]}"; do
        command_portable "$libc" >/dev/null
        for name in "${names[@]}"; do
            choose check "$name" "$(defined portable_check)"
            stage "portable $libc $name" with_scratch run_portable_check "$name"
        done
    done
}
