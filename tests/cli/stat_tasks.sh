# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# perfattach stat with lists of processes, threads, and --per-thread

# Starts a process whose threads will take 1000, 2000 and 4000 faults, and sets $pid and $tids.
start_threads() {
    mkfifo input
    cli_workload threads worker 1000 2000 4000 <>input >ids &
    pid=$!
    await test -s ids
    read -ra tids <ids
}

# watch ARGUMENT...: starts stat as a job, and waits until it counts.
watch() {
    rm -f out
    perfattach stat -e faults -I 10 --json "$@" >out &
    await test -s out
}

thousands='(map(.value) | add // 0) / 1000 | floor'

test_exactly_the_listed_threads() {
    needs counting
    start_threads
    watch -t "${tids[0]},${tids[2]},${tids[0]}"
    printf 123 >input
    job_exits 0 $!
    rows out "$thousands == 5"
    kill -0 "$pid"
}

test_a_thread_is_no_process() {
    needs counting
    start_threads
    refuses 1 "${tids[0]} is a thread" stat -p "${tids[0]}" -e faults
}

test_tool_events_are_not_split() {
    needs counting
    exits 0 perfattach stat -e faults,user_time --per-thread --json true
    rows err '.[1] | .value == null and .state == "unsupported" and (.message | test("each thread"))'
}

test_a_row_for_each_listed_thread() {
    needs counting
    start_threads
    watch -t "${tids[1]} ${tids[2]}" --per-thread
    printf 123 >input
    job_exits 0 $!
    rows out "all(.pid == $pid and .comm == \"worker\")"
    rows out "[map(select(.tid == ${tids[1]})), map(select(.tid == ${tids[2]})) | $thousands]
        == [2, 4]"
}

test_a_row_for_each_thread_of_a_process() {
    needs counting
    start_threads
    watch -p "$pid" --per-thread
    printf 1234 >input
    job_exits 0 $!
    rows out "[($pid, ${tids[0]}, ${tids[1]}, ${tids[2]}) as \$tid | map(select(.tid == \$tid))
        | $thousands] == [0, 1, 2, 4]"
}

test_later_and_ended_threads_of_a_command() {
    needs counting
    mkfifo input
    perfattach stat -e faults --per-thread -I 10 --json -o counts \
        cli_workload threads worker 1000 3000 <>input >ids &
    await test -s ids
    read -ra tids <ids
    # A thread has its events once it has a row.
    await grep -q "\"tid\":${tids[1]}," counts
    printf 123 >input
    job_exits 0 $!
    rows counts "[(${tids[0]}, ${tids[1]}) as \$tid | map(select(.tid == \$tid))
        | [.[-1].comm, ($thousands), (.[-1].flags | index(\"ended\") != null)]]
        == [[\"worker\", 1, true], [\"worker\", 3, true]]"
    rows counts "(map(.tid) | unique | length) == 3 and (.[0].tid as \$p | all(.pid == \$p))"
    exits 0 perfattach stat -e faults --per-thread cli_workload 3000
    matches err '^ +cli_workload-[0-9]+ +3,[01][0-9]{2} +page-faults'
}

test_processes_are_summed_until_the_last_ends() {
    needs counting
    mkfifo one two
    cli_workload 1000 1 <>one >ready1 &
    local first=$!
    cli_workload 2000 1 <>two >ready2 &
    local second=$!
    await test -s ready1 -a -s ready2
    exits 0 perfattach stat -p "$first,$second" -e faults -d 0.01
    matches out "Counts for processes $first, $second and their descendants:"
    watch -p "$first,$second,$first" -e duration_time
    echo >two
    wait "$second"
    local lines
    lines=$(wc -l <out)
    await awk "END { exit NR < $lines + 6 }" out
    echo >one
    job_exits 0 $!
    rows out "map(select(.event == \"page-faults\")) | $thousands == 3"
    rows out 'map(select(.event == "duration_time")) | (.[1:] | map(.value) | add) / 1e9 < .[-1].time'
}

test_a_listed_descendant_counts_once() {
    needs counting
    local flags child parent
    mkfifo input
    for flags in '' -i; do
        rm -f ready
        sh -c 'cli_workload 5000 1 <>input >ready & echo $! >child; wait' &
        parent=$!
        await test -s ready -a -s child
        child=$(<child)
        rm child
        watch -p "$child,$parent" $flags
        echo >input
        job_exits 0 $!
        rows out "$thousands == 5"
    done
}

test_refusals() {
    local text
    for text in 0 -1 1.5 abc 99999999999 ''; do
        refuses 2 "--pid takes ids.*\"$text\"" stat -p "$text"
    done
    refuses 2 '--tid takes ids.*"x"' stat -t 1,x
    refuses 1 '2147483647' stat -t 2147483647
    refuses 1 '2147483647' stat -p $$,2147483647
    for text in -a -p1 -G/ --each-cgroup=/; do
        refuses 2 'excludes' stat -t 1 "$text"
    done
    for text in -A -C0 --per-core; do
        refuses 2 'excludes' stat --per-thread "$text" true
    done
    for text in -a -G/ --each-cgroup=/; do
        refuses 2 '--per-thread needs a command, -p or -t' stat --per-thread "$text" true
    done
}
