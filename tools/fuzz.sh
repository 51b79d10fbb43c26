# SPDX-License-Identifier: MIT
# The fuzzer. Its arguments go to libFuzzer, and its corpus grows from run to run.

suite_fuzz() {
    need "${test_build_packages[@]}" clang-19 libclang-rt-19-dev
    configure fuzz -DPERFATTACH_FUZZ=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 -g1" \
        -DCMAKE_CXX_COMPILER=clang++-19
    compile fuzz fuzz_unwinder
    mkdir -p "$builds/fuzz/corpus"
    "$builds/fuzz/bin/fuzz_unwinder" -max_total_time=15 -timeout=20 -malloc_limit_mb=64 \
        -verbosity=0 -print_final_stats=1 -artifact_prefix="$builds/fuzz/" "$@" \
        "$builds"/fuzz/{corpus,seeds}
}
