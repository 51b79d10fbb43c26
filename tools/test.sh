# SPDX-License-Identifier: MIT
# The suites that run on this machine. Their arguments go to CTest.

default_suites=(native go rust)

# The native build is optimised as the library ships. The guests and the linter reuse it.
native_flags=-O2
# The check of vptrs needs a pipe, so it raises false alarms in the tests that run out of file
# descriptors.
sanitizers="-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
sanitizers+=" -D_GLIBCXX_ASSERTIONS"

configure_native() {
    configure_checked native "$native_flags"
}

run_ctest() {
    ctest --test-dir "$builds/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

suite_native() {
    need "${test_packages[@]}"
    configure_native
    compile native
    run_ctest native "$@"
}

suite_sanitize() {
    need "${test_packages[@]}"
    configure_checked sanitize "-O0 $sanitizers"
    compile sanitize
    # The excluded tests check the library as it ships.
    UBSAN_OPTIONS=print_stacktrace=1 run_ctest sanitize --label-exclude '^(install|abi)$' "$@"
}

suite_threads() {
    need "${test_build_packages[@]}"
    configure_checked threads "-O0 -fsanitize=thread"
    compile threads test_host_races
    # Older runtimes of the sanitizer cannot cope with the address randomisation of newer kernels.
    # Reports go to a file, as the library's workers have no stderr.
    rm -f "$builds"/threads/report.*
    TSAN_OPTIONS="halt_on_error=1 log_path=$builds/threads/report suppressions=$root/tests/host/races.supp" \
        setarch --addr-no-randomize "$builds/threads/bin/test_host_races" ||
        die "$(cat "$builds"/threads/report.*)"
}

# Its argument is the seconds to soak for. The native suite has short forms of both tests.
suite_soak() {
    need "${test_packages[@]}"
    configure_native
    compile native test_host_soak test_host_memory
    SOAK_SECONDS=${1:-600} "$builds/native/bin/test_host_soak"
    TEST_THOROUGH=1 "$builds/native/bin/test_host_memory"
}

command_test() {
    if (($# == 0)); then
        each suite "${default_suites[@]}"
    else
        choose suite "$1" "$(defined suite)"
        stage "suite $1" "suite_$1" "${@:2}"
    fi
}

command_baseline() {
    need "${test_build_packages[@]}" abigail-tools
    configure_native
    compile native perfattach
    "$root/tests/abi/guard.sh" record "$builds/native/lib/libperfattach.so"
}
