# SPDX-License-Identifier: MIT
# The linters. Any warning is a failure.

# sources PATTERN...: the project's files that match, committed or not, each ended by a NUL.
sources() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" | while read -rd '' file; do
        [[ ! -f $file ]] || printf '%s\0' "$file"
    done
}

clang_format() {
    need git clang-format-19
    sources '*.c' '*.h' '*.cpp' '*.hpp' | xargs -0 clang-format-19 "$@"
}

linter_format() {
    clang_format --dry-run --Werror
}

linter_shell() {
    need git shellcheck
    sources .ci/run '*.sh' '*.bash' ':!tools/*.sh' | xargs -0 shellcheck --external-sources \
        --source-path=SCRIPTDIR
    # The scripts of dev share variables. Each is checked alone, and then their concatenation is
    # checked for variables that are never set or never used.
    shellcheck --shell=bash --exclude=SC2034,SC2154 dev tools/*.sh
    cat dev tools/*.sh | shellcheck --include=SC2034,SC2154 -
}

linter_python() {
    need git flake8
    sources '*.py' | xargs -0 flake8 --max-line-length=100
}

# Each public header must stand alone in old C and in C++, and no struct may have implicit padding.
linter_headers() {
    need g++ clang
    local header flags=(-fsyntax-only -Iinclude -Wall -Wextra -Wpadded -pedantic -Werror)
    for header in include/perfattach/*.h; do
        gcc -xc -std=c99 -Wstrict-prototypes "${flags[@]}" "$header"
        g++ -xc++ -std=c++11 "${flags[@]}" "$header"
    done
    # Pointers are 32 bits wide there, and 64-bit members are still aligned to 8 bytes.
    clang -target armv7-linux-gnueabihf -ffreestanding "${flags[@]}" include/perfattach/perfattach.h
}

linter_version() {
    local version
    version=$(project_version)
    grep -qx "Version: *$version" pkgconfig/libperfattach.spec || die "the RPM spec is not at $version"
    head -n 1 debian/changelog | grep -qF "($version)" || die "debian/changelog is not at $version"
    ! grep -Lx "version = \"$version\"" bindings/rust/perfattach{,-sys}/Cargo.toml | grep . ||
        die "these crates are not at $version"
}

linter_constants() {
    local pattern='\b(PERF_SET|PERFATTACH)_[A-Z0-9_]*[A-Z0-9]\b'
    ! grep -rhoE '"[^"]*"' src --include='*.[ch]pp' | grep -oE "$pattern" | sort -u |
        grep -vxFf <(grep -rhoE "$pattern" include) ||
        die "messages name these constants, which no header has"
    # These released names are bits of two different fields; docs/abi.md has the prefixes for new ones.
    (($(grep -rhoE '^ *PERFATTACH_PROFILE_[A-Z_]* =' include | wc -l) == 11)) ||
        die "a new constant starts with PERFATTACH_PROFILE_"
}

linter_doxygen() {
    need doxygen
    mkdir -p "$builds/docs"
    { cat docs/Doxyfile && echo "OUTPUT_DIRECTORY = \"$builds/docs\""; } | doxygen -
}

# A directory of src/ includes only those above it in the table of docs/architecture.md, and the
# command only the first. Only abi/ chooses the real kernel.
linter_layers() {
    local layers layer forbidden
    # shellcheck disable=SC2016 # The backquotes are Markdown's.
    mapfile -t layers < <(sed -n '/^## Layers/,/^## A/s/^| `\([a-z]*\)` .*/\1/p' docs/architecture.md)
    diff <(printf 'src/%s/\n' "${layers[@]}" | sort) <(printf '%s\n' src/*/) ||
        die "docs/architecture.md (<) and src/ (>) have different layers"
    for layer in "${!layers[@]}"; do
        forbidden=("[.][.]" "${layers[@]:layer+1}")
        [[ ${layers[layer]} != cli ]] || forbidden+=("${layers[@]:1:layer-1}")
        ! grep -rnE "^#include [\"<]($(IFS='|' && echo "${forbidden[*]}"))/" "src/${layers[layer]}" ||
            die "these includes go against the order of the layers"
    done
    ! grep -rn 'Kernel::real()' src --exclude-dir=abi --exclude=kernel.cpp ||
        die "these should be handed a Kernel"
}

# TIDY_FILES is a regular expression for the files to check, such as _meter_ for src/meter.
linter_tidy() {
    need git clang-tidy-19 "${bench_packages[@]}"
    local tidy=(clang-tidy-19 --quiet --extra-arg=-fno-caret-diagnostics --config-file=.clang-tidy)
    configure_checked tidy "$native_flags" -DPERFATTACH_BENCHMARKS=ON
    compile tidy meter_programs profiler_programs firings floors sender
    # The analyzer doubles the time, so it skips the tests, whose paths are run anyway.
    jq -r --arg files "${TIDY_FILES:-.}" --arg quick "${TIDY_NO_ANALYZER:-}" \
        '[.[].file] | unique[] | select(test($files))
        | if $quick != "" or test("/tests/") then "--checks=-clang-analyzer-*" else "--checks=" end, .' \
        "$builds/tidy/compile_commands.json" |
        xargs -d'\n' -n2 -P "$(nproc)" "${tidy[@]}" -p "$builds/tidy"

    # The build does not reach these. The public headers are checked as C through the examples.
    sources 'tests/portable/*.c*' | xargs -0I{} "${tidy[@]}" {} -- -Iinclude -D_GNU_SOURCE
    sources 'docs/examples/*.c' ':!*.bpf.c' | xargs -0I{} "${tidy[@]}" {} \
        --header-filter=include/perfattach/ -- -Iinclude
    # Tracepoints pass pointers as integers, and the verifier depends on the widths of the arithmetic.
    sources '*.bpf.c' | xargs -0I{} -P "$(nproc)" "${tidy[@]}" {} \
        --checks='-performance-no-int-to-ptr,-bugprone-implicit-widening-*' -- \
        -target bpf -idirafter "/usr/include/$(gcc -print-multiarch)" \
        "-D__TARGET_ARCH_$(host_arch | sed s/amd64/x86/)"
}

command_lint() {
    local name names=("$@")
    (($# > 0)) || mapfile -t names < <(defined linter)
    for name in "${names[@]}"; do
        choose linter "$name" "$(defined linter)"
    done
    cd "$root" || exit
    each linter "${names[@]}"
}

command_format() {
    cd "$root" || exit
    clang_format -i
}
