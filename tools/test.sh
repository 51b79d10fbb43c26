# SPDX-License-Identifier: MIT
# The suites that run on this machine. Their arguments go to CTest.

default_suites=(native)

# The native build is optimised as the library ships. The guests and the linter reuse its objects.
native_flags=-O2

run_ctest() {
    ctest --test-dir "$builds/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

suite_native() {
    need "${test_packages[@]}"
    configure_checked native "$native_flags"
    compile native
    run_ctest native "$@"
}

suite_sanitize() {
    need "${test_packages[@]}"
    configure_checked sanitize \
        "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    compile sanitize
    # The install test's programs are built without the sanitizers, so they cannot load this library.
    UBSAN_OPTIONS=print_stacktrace=1 run_ctest sanitize --label-exclude '^install$' "$@"
}

command_test() {
    if (($# == 0)); then
        each suite "${default_suites[@]}"
    else
        choose suite "$1" "$(defined suite)"
        stage "suite $1" "suite_$1" "${@:2}"
    fi
}
