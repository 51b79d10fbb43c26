# SPDX-License-Identifier: MIT
# The benchmark of how many stacks reach their entry point. Its arguments choose workloads.

stack_workloads=(deep xz sqlite3 python3 g++ rust cgo short node)

# use_workload NAME FOLDER: sets workload to a command that takes a second or a few, and builds it.
use_workload() {
    local fixtures=$root/tests/fixtures/unwind deep=$builds/bench/bin/unwind_deep
    case $1 in
    deep) workload=("$deep" 2000) ;;
    xz)
        head -c 4M "$(g++ -print-prog-name=cc1plus)" >"$2/input"
        workload=(xz --keep --force "$2/input")
        ;;
    sqlite3)
        workload=(sqlite3 :memory: "create table t as select value, hex(randomblob(20)) as text
            from generate_series(1, 500000); create index i on t(text);
            select count(*) from t a join t b using (text) group by a.value % 2")
        ;;
    python3) workload=(/usr/bin/python3 -m ast /usr/lib/python3*/_pydecimal.py) ;;
    g++)
        workload=(g++ -std=c++20 -O2 -I"$root/src" -I"$root/include" -o "$2/o"
            -c "$root/src/unwind/cfi_program.cpp")
        ;;
    rust)
        rustc --edition 2021 -O -o "$2/maps" "$fixtures/maps.rs"
        workload=("$2/maps" 1000)
        ;;
    cgo)
        compile bench unwind_mixed
        workload=("$builds/bench/bin/unwind_cgo" 1000)
        ;;
    short) workload=(sh -c "yes 50 | head -200 | xargs -P2 -n1 ${deep@Q}") ;;
    node) workload=(node "$fixtures/objects.js" 2000) ;;
    esac
}

# These print how many samples have a complete user stack, and how many have any user stack.
count_our_stacks() {
    "$builds/bench/bin/perfattach" profile -F 999 --source "$1" -o "$2/stacks.json" -- \
        "${workload[@]}" >/dev/null 2>"$2/log" || die "$(<"$2/log")"
    jq -r 'def samples(f): map(select(.stackEnd | f).count) | add // 0;
        "\(samples(. == "complete")) \(samples(. != "no_user"))"' "$2/stacks.json"
}

# perf does not say why a stack ends, so a stack counts as complete if it has a start-up function.
count_perf_stacks() {
    local roots='_start|__libc_start_main|_dl_start|_dl_init|start_thread|clone3?'
    roots+='|runtime[.](goexit|mstart|mcall|morestack)'
    perf record --no-buildid-cache -e cpu-clock -F 999 --call-graph dwarf -o "$1/perf.data" -- \
        "${workload[@]}" >/dev/null 2>"$1/log" || die "$(<"$1/log")"
    perf script -i "$1/perf.data" --no-inline --max-stack 1024 -F ip,sym 2>/dev/null |
        awk -v RS= -v root="[ _]($roots)([._@\n]|\$)" '
            $(NF - 1) !~ /^ffff.{4}.{4}.{4}$/ { all++; whole += $0 ~ root }
            END { print whole + 0, all + 0 }'
}

benchmark_stacks() {
    local name names=("$@") folder=$builds/bench/stacks row='%-9s %20s %20s %20s\n'
    local packages=(linux-perf libc6-dbg xz-utils sqlite3 python3)
    (($# > 0)) || names=("${stack_workloads[@]}")
    command -v go >/dev/null || packages+=(golang-go)
    command -v rustc >/dev/null || packages+=(rustc)
    command -v node >/dev/null || packages+=(nodejs)
    need "${bench_packages[@]}" "${packages[@]}"
    configure bench "${bench_options[@]}"
    compile bench perfattach-cli unwind_deep

    # shellcheck disable=SC2059
    printf "$row" Workload "BPF source" "Ring source" perf
    for name in "${names[@]}"; do
        choose workload "$name" "$(printf '%s\n' "${stack_workloads[@]}")"
        mkdir -p "$folder"
        use_workload "$name" "$folder"
        {
            count_our_stacks bpf "$folder"
            count_our_stacks ring "$folder"
            count_perf_stacks "$folder"
        } | awk -v row="$row" -v name="$name" '
            { share[NR] = sprintf("%.2f%% of %d", 100 * $1 / $2, $2) }
            END { printf row, name, share[1], share[2], share[3] }'
        rm -r "$folder"
    done
}
