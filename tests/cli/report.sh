# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# report, diff and top, and perf's ways to type profile.

stored=$SOURCE/tests/fixtures/stored

# 100 samples of three threads in two processes.
write_service() {
    jq -n '[[50, 1, 1, "/web", "cart", ["hash", "parse", "main"]],
            [20, 1, 2, "/web", "search", ["hash", "walk", "walk", "main"]],
            [20, 1, 2, "/web", "search", ["walk", "walk", "main"]],
            [10, 9, 9, "/db", null, ["flush", "main"]]]
        | map({count: .[0], weight: (.[0] * 1000000), values: {"cpu-clock": (.[0] * 1000000)},
               pid: .[1], tid: .[2], comm: "t\(.[2])", executable: "/bin/p\(.[1])", cgroup: .[3],
               labels: (if .[4] then {endpoint: .[4]} else {} end), userStack: .[5]})' >service.json
}

test_the_first_releases_files_open_whole() {
    local file total
    for file in "$stored"/0.1.{pprof,json,folded}; do
        exits 0 perfattach report "$file" -o - -o again.folded
        matches out '^ +[0-9.]+% +[0-9.]+% .*touch$'
        matches again.folded '^workload;_start;.*;main;touch 200$'
    done
    # Each file is of a run of its own.
    diff <(sort "$stored/0.1.folded") <(sort again.folded)
    exits 0 perfattach report "$stored/0.1.json" -f json
    total='map(del(.values, .userKinds, .userRuntimes)) | group_by(del(.count, .weight)) | map(.[0] + {count: (map(.count) | add), weight: (map(.weight) | add)})'
    diff <(jq -S "$total" "$stored/0.1.json") <(jq -S "$total" out)
    exits 0 perfattach report "$stored/0.1.pprof" --by line
    matches err 'samples of page-faults in'
    matches out ' touch +.*workload.c:[0-9]+$'
}

test_groupings() {
    write_service
    exits 0 perfattach report service.json -o service.pprof
    local file
    for file in service.{json,pprof}; do
        exits 0 perfattach report "$file"
        matches out '^ +70.0% +70.0% +hash$'
        matches out '^ +20.0% +40.0% +walk$'
        exits 0 perfattach report "$file" --by process
        matches out '^ +90.0% +90 +1 +[pt]1$'
        exits 0 perfattach report "$file" --by thread
        matches out '^ +40.0% +40 +2 +t2$'
        exits 0 perfattach report "$file" --by Cgroup -n 1
        matches out '^ +90.0% +90 +/web$'
        lacks out /db
        exits 0 perfattach report "$file" --by label:endpoint
        matches out '^ +40.0% +40 +search$'
        matches out '^ +10.0% +10 +\[none\]$'
    done
    exits 0 perfattach report "$stored/0.1.pprof" --by library
    matches out '% +workload$'
    exits 1 perfattach report service.json --by line
    matches err 'profile with --lines'
    exits 1 perfattach report service.json --by label:tenant
    matches err 'no stack has the label "tenant"'
    refuses 2 '--by takes .*"file"' report service.json --by file
    refuses 2 'add -o -' report service.json --by thread -o a.svg
}

test_callers_and_callees() {
    write_service
    exits 0 perfattach report service.json --callers hash
    matches out 'hash, which is in 70.0%'
    matches out '^ +71.4% +50 +parse$'
    matches out '^ +28.6% +20 +walk$'
    exits 0 perfattach report service.json --callees wal --callers walk
    matches out '^ +50.0% +20 +hash$'
    matches out '^ +50.0% +20 +\[self\]$'
    matches out '^ +100.0% +40 +main$'
    exits 1 perfattach report service.json --callers hsah
    matches err "did you mean 'hash'"
    exits 1 perfattach report service.json --callers sh
    matches err 'part of 2 functions'
    # Another program's folded stacks start with a function.
    exits 0 perfattach report - --callees main <<<$'main;f 3\nmain 1'
    matches out '^ +75.0% +3 +f$'
}

test_merging_and_converting() {
    printf 'app;a 1\napp;b 2\n' >one
    printf 'app;b 3\r\n' | gzip >two
    exits 0 perfattach report one two -f folded
    diff out <(printf 'app;b 5\napp;a 1\n')
    # shellcheck disable=SC2046
    exits 0 perfattach report $(yes one | head -n 150) -o one.folded -o one.svg -o copy -f json
    has_line one.folded 'app;b 300'
    jq -e 'map(.count) == [150, 300]' copy
    exits 0 perfattach report one.folded one -o one.folded
    has_line one.folded 'app;b 302'
    refuses 1 'cannot read "none"' report one none -o one.folded
    has_line one.folded 'app;b 302'
    refuses 1 "cannot read '.'.*directory" report .
    refuses 1 "line 1" report "$SOURCE/LICENSE"
    write_service
    refuses 1 "cannot merge.*'cpu-clock'.*'page-faults'" report service.json "$stored/0.1.pprof"
    refuses 2 'twice' report one -o a.svg -o a.svg
}

test_gos_own_profiles() {
    needs go
    cat >main.go <<'END'
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [100][]byte

//go:noinline
func allocate() {
	for i := range kept {
		kept[i] = make([]byte, 1<<16)
	}
}

func main() {
	runtime.MemProfileRate = 1
	allocate()
	runtime.GC()
	runtime.GC()
	pprof.WriteHeapProfile(os.Stdout)
}
END
    PATH=/usr/bin:$PATH go run main.go >heap
    exits 0 perfattach report heap -o - -o heap.folded
    matches out 'inuse_space +alloc_objects'
    # The runtime may allocate a little there too.
    matches heap.folded '^runtime.main;main.main;main.allocate 655[3-9][0-9]{3}$'
}

test_diff_ranks_and_says_what_is_noise() {
    printf 'a;main;same 500\na;main;slower 300\na;main;faster 200\na;main;rare 2\n' >old
    printf 'b;main;same 510\nb;main;slower 440\nb;main;faster 50\n' >new
    exits 0 perfattach diff old new --counts -o changes.svg
    matches out 'from 1,002 to 1,000 .*sampling could explain'
    diff <(grep -oE '[a-z]+ +[a-z]+$' out | xargs) - <<<'changed faster changed slower noise same noise rare'
    matches out '^ +\+14.1 +29.9% +44.0% +300 +440 +\+46.7% +changed +slower$'
    matches changes.svg 'class="more c1".*<title>slower '

    # A run that is twice as long changes amounts, and no share.
    exits 0 perfattach report old old -o longer.folded
    exits 0 perfattach diff old longer.folded --counts --json
    rows out 'all(.share_within_noise) and (map(select(.amount_within_noise).name) == ["rare"])'
    : >empty
    refuses 1 '"empty" has no samples' diff empty new
    refuses 2 'ends in .svg' diff old new -o changes.pprof
}

# Ten samples against eleven are no change, however many cycles they stand for.
test_diff_does_not_take_folded_weights_for_samples() {
    local count format
    for count in 10 11; do
        jq -n --argjson n $count '[["f", $n, 1000000], ["g", 21 - $n, 1100000]] | map({comm: "app",
            userStack: [.[0]], count: .[1], weight: (.[1] * .[2]), values: {cycles: (.[1] * .[2])}})' >"$count.json"
        exits 0 perfattach report "$count.json" -o "$count.folded"
        exits 0 perfattach report "$count.folded" -o "$count.folded.pprof" -o "$count.folded.json"
    done
    has_line 10.folded 'app;f 10000000'
    exits 0 perfattach diff 10.json 11.json
    matches out '%  +within noise +f$'
    for format in folded folded.pprof folded.json; do
        exits 0 perfattach diff "10.$format" "11.$format" -o changes.svg
        lacks out 'changed|Verdict'
        matches out '\+10.0% +f$'
        matches err 'add --counts'
        matches changes.svg 'any change may be sampling noise'
        exits 0 perfattach diff 10.json "11.$format" --json
        rows out 'length == 2 and all(.share_within_noise == null and .amount_within_noise == null)'
    done
}

test_a_function_is_one_row_whatever_its_kind() {
    printf 'java;main;sell_[0] 300\njava;main;sell_[j] 600\njava;main;sell_[j];fault_[k] 100\n' >old
    printf 'java;main;sell_[j] 900\njava;main;sell_[j];fault_[k] 100\n' >new
    exits 0 perfattach report old -o - -o old.annotated
    matches out '^ +90.0% +100.0% +sell$'
    diff <(sort old) <(sort old.annotated)
    exits 0 perfattach report old --by kind
    matches out '^ +60.0% +70.0% +jit$'
    matches out '^ +30.0% +30.0% +interpreted$'
    exits 0 perfattach diff old new --counts
    matches out ' 900 +900 .* within noise +sell$'
    echo '[{"userStack":["f"],"userKinds":["interpreted"],"userRuntimes":["cpython"],"count":1}]' >py
    exits 0 perfattach report py --by kind
    matches out '% +cpython interpreted$'
    exits 0 perfattach report py --by library
    matches out '% +\[cpython\]$'
}

test_diff_knows_that_long_waits_are_measured() {
    local seconds
    for seconds in 1 3; do
        jq -n --argjson s $seconds '[{userStack: ["sleep"], count: 1, weight: ($s * 1e9), state: "blocked"},
            {userStack: ["work"], count: 500, weight: 5e8, state: "running"}]' >"$seconds.json"
    done
    exits 0 perfattach diff 1.json 3.json
    matches out ' changed +sleep$'
    matches out ' amount within noise +work$'
}

test_formats_agree_on_functions_and_waits() {
    exits 0 perfattach report "$stored/0.1.pprof" -o same.json -o same.folded
    exits 0 perfattach report "$stored/0.1.pprof" same.json same.folded
    between "$(grep -c ' touch$' out)" 1 1
    printf 'app;nap;do_syscall_64;do_nanosleep;[blocked] 900\napp;get;pipe_read;[blocked] 100\n' >waits
    exits 0 perfattach report waits
    matches out '90.0%.* sleep '
    matches out '10.0%.* pipe '
    exits 0 perfattach report - <<<'python;my_pipe_read_[0];[blocked] 100'
    matches out ' other +my_pipe_read'
    echo '[{"userStack":["f"],"count":9,"weight":9000,"values":{"cycles":9000,"misses":11}}]' >rare.json
    exits 0 perfattach report rare.json
    matches out ' 0.0012 +f$'
}

# Fifty pairs of samplings of one program.
test_diff_seldom_takes_noise_for_change() {
    awk 'BEGIN { srand(1); for (run = 0; run < 100; run++) { delete n
        for (i = 0; i < 1000; i++) n[int(30 * rand() ^ 3)]++
        for (f in n) print "app;f" f, n[f] >("run" run); close("run" run) } }'
    local run alarms=0
    for run in {0..98..2}; do
        exits 0 perfattach diff --counts "run$run" "run$((run + 1))"
        ! grep -q ' changed ' out || ((++alarms))
    done
    between $alarms 0 3
}

test_record_as_perf_users_type_it() {
    needs counting
    exits 0 perfattach record -g --call-graph dwarf,512 -e faults -e cpu-clock/freq=999/ -c 1 \
        -o a.json -o a.svg -o - -- cli_workload 200
    matches out 'page-faults.* +cpu-clock.* +ms/page-faults.* +File +Function'
    matches out '% +200 +[0-9.]+ ms +[0-9.]+ +cli_workload +touch'
    jq -e 'map(select(.userStack[0] // "" | test("^touch")).values | to_entries[0].value) | add == 200' a.json
    matches a.svg '>cli_workload 200</text>'
    refuses 2 '--call-graph takes' record --call-graph lbr true
}

test_default_rates() {
    needs counting
    local most
    most=$(</proc/sys/kernel/perf_event_max_sample_rate)
    exits 0 perfattach profile -f svg true
    matches out " $((most < 999 ? most : 999)) Hz<"
    needs root cgroups
    # shellcheck disable=SC2154
    exits 0 perfattach profile -G "$cgroup" -f svg true
    matches out ' 49 Hz<'
}

test_top() {
    needs counting
    mkfifo food
    cli_workload 200 2 <>food >ready &
    local worker=$!
    await test -s ready
    exits 0 perfattach top -e faults -c 1 --stack-bytes 512 -I 60s -n 1 -p $worker -- \
        sh -c 'echo >food; until grep -q done ready; do sleep 0.01; done'
    matches out "^process $worker \(cli_workload\): 2.. samples of page-faults"
    matches out '^ +(9.|100)\..% +(9.|100)\..% +cli_workload +touch'
    lacks out $'\e'

    # On a terminal it redraws until q is pressed.
    mkfifo keys
    script -qefc "perfattach top -I 20 -p $worker" screen <>keys >/dev/null &
    # shellcheck disable=SC2016
    await sh -c '[ "$(grep -c samples screen)" -ge 2 ]'
    echo -n q >keys
    job_exits 0 $!
    matches screen $'\e\\[H'
}
