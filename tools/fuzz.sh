# SPDX-License-Identifier: MIT
# The fuzzers. Their corpora grow from run to run.

# fuzz_one SECONDS TARGET
fuzz_one() {
    local folder=$builds/fuzz
    mkdir -p "$folder"/{corpus,seeds}/"$2"
    if ! FUZZ_TARGET=$2 "$folder/bin/fuzz" -max_total_time="$1" -timeout=20 -malloc_limit_mb=64 \
        -artifact_prefix="$folder/$2-" "$folder"/{corpus,seeds}/"$2" \
        "$root/tests/fuzz/seeds/$2"*/ &>"$folder/$2.log"; then
        tail -n 60 "$folder/$2.log"
        return 1
    fi
    printf '%-9s %s\n' "$2" "$(grep DONE "$folder/$2.log")"
}

# Its arguments are the seconds for each target, and the targets.
suite_fuzz() {
    local seconds=${1:-3} target targets=("${@:2}") all failed=
    [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "give the seconds for each target, not '$seconds'"
    need "${test_build_packages[@]}" "${fuzz_packages[@]}"
    configure fuzz -DPERFATTACH_FUZZ=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_C_COMPILER=clang-19 \
        -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS="-O0 -g1 -w $sanitizers"
    compile fuzz fuzz
    all=$(FUZZ_TARGET='' "$builds/fuzz/bin/fuzz" 2>/dev/null || true)
    (($# > 1)) || mapfile -t targets <<<"$all"
    for target in "${targets[@]}"; do
        choose target "$target" "$all"
        fuzz_one "$seconds" "$target" || failed+=" $target"
    done
    [[ ! $failed ]] || die "fuzzing found faults in:$failed"
}
