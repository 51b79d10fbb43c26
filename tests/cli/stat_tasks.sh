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
    exits 0 perfattach stat -e faults --per-thread --json cli_workload threads worker 1000 3000 </dev/null
    rows err 'map([.comm, (.value / 1000 | floor)])
        == [["cli_workload", 0], ["worker", 1], ["worker", 3]]'
    rows err "map(.tid)[1:] == [$(xargs <out | tr ' ' ,)] and (.[0].tid as \$p | all(.pid == \$p))"
    exits 0 perfattach stat -e faults --per-thread cli_workload threads worker 3000 </dev/null
    matches err "^ +worker-$(xargs <out) +3,0[0-9]{2} +page-faults"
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
    rows out '[.[] | select(.event == "duration_time").value] as $ns
        | ($ns[1:-1] | add) / 1e9 <= .[-1].time * 1.5'
}

test_a_listed_descendant_counts_once() {
    needs counting
    local flags child parent
    mkfifo input
    for flags in '' -i; do
        rm -f ready out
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
