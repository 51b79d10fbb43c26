# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# perfattach stat -r and -D

# A script that sets $run to the number of its run, from 1.
# shellcheck disable=SC2016
count_run='echo >>runs; run=$(wc -l <runs)'

test_mean_and_spread() {
    needs counting
    local script="$count_run; exec cli_workload \${run}0000"
    exits 0 perfattach stat -r 3 -e faults --json sh -c "$script"
    rows err 'length == 1 and (.[0] | .runs == 3 and .value >= 20000 and .value < 20600
        and (.stddev - 10000 | fabs) < 100 and (.raw - .value | fabs) < 1
        and (.spread - 100 * .stddev / (3 | sqrt) / .value | fabs) < 1e-6)'
    rm runs
    exits 0 perfattach stat -r 3 -e faults sh -c "$script"
    matches err ', mean of 3 runs:$'
    matches err '^ +20,[0-9]{3} +page-faults .* \+- 28\.[0-9]{2}%'
    matches err '^ [0-9.]+ s elapsed \(\+- [0-9.]+%\), [0-9.]+ s user'
    exits 0 perfattach stat -r 1 -e faults --json true
    rows err '.[0] | .runs == 1 and .stddev == null and .spread == null'
}

test_a_run_with_no_count_adds_no_zero() {
    needs counting
    mkfifo batches replies
    cli_workload 5000 2 <>batches 1<>replies &
    read -r <replies
    await grep -q '^State:.S' /proc/$!/status
    # The process works in the first run only. The command waits until it sleeps again.
    exits 0 perfattach stat -r 3 -p $! -e faults -M 'half=faults / 2' sh -c "$count_run
        [ \$run = 1 ] || exit 0; echo >batches; read -r reply <replies
        until grep -q '^State:.S' /proc/$!/status; do :; done"
    matches err '^ +5,0[0-9]{2} +page-faults .*\(in 1 of 3 runs\)'
    matches err '^ +2,5[0-9.]+ +half +\(in 1 of 3 runs\)'
}

test_an_idle_cpu_adds_zero() {
    needs counting two-cpus
    local first last
    first=$(allowed_cpus | head -n 1) last=$(allowed_cpus | tail -n 1)
    exits 0 taskset -c "$first" perfattach stat -r 2 -A -e faults --json sh -c \
        "$count_run; [ \$run = 1 ] || taskset -c $last cli_workload 10000"
    rows err ".[] | select(.cpu == $last) | .runs == 2 and .value >= 5000 and .value < 5200"
}
allowed_cpus() { online_cpus | while read -r n; do ! taskset -c "$n" true || echo "$n"; done; }
has_two_cpus() { (($(nproc) > 1)); }

test_every_run_starts_alike() {
    needs counting
    ulimit -Sn 200
    local show=(grep -hE '^(SigBlk|SigIgn|Max open files)' /proc/self/status /proc/self/limits)
    for _ in 1 2 3; do env --ignore-signal=CHLD "${show[@]}"; done >wanted
    exits 0 env --ignore-signal=CHLD perfattach stat -r 3 -e faults "${show[@]}"
    diff wanted out
}

test_the_last_failure_is_the_status() {
    needs counting
    exits 2 perfattach stat -r 3 -e faults --json sh -c "$count_run; exit \$((run % 3))"
    rows err '.[0].runs == 3'
    exits 0 perfattach stat -r 2 -d 0.01 -e faults --json sleep 30
    rows err '.[0].runs == 2'
    refuses 127 'not found' stat -r 2 no-such-command
}

test_a_signal_keeps_the_finished_runs() {
    needs counting
    exits 143 perfattach stat -r 9 -e faults --json sh -c \
        "$count_run; [ \$run = 3 ] || exec cli_workload 10000; kill \$PPID; exec sleep 30"
    rows err '.[0] | .runs == 2 and .value >= 10000'
    has_line <(wc -l <runs) 3
}

test_the_end_of_the_target_ends_the_runs() {
    needs counting
    mkfifo batches
    cli_workload 5000 1 <>batches >ready &
    local pid=$!
    await test -s ready
    perfattach stat -r 1000000 -d 0.01 -p $pid -e duration_time,faults --json >out &
    await sh -c "ls -l /proc/$!/fd | grep -q pidfd"
    echo >batches
    job_exits 0 $!
    rows out '.[0].runs | . >= 1 and . < 1000000'
}

test_spans_of_a_duration() {
    needs root
    exits 0 perfattach stat -r 3 -d 0.01 -e duration_time,cpu-clock --json
    rows out '.[0] | .runs == 3 and .value >= 1e7'
}

test_delay() {
    needs counting
    # The first interval is written only after the delay, so the work that follows it must count.
    mkfifo batches
    cli_workload 5000 1 <>batches >ready &
    await test -s ready
    await grep -q '^State:.S' /proc/$!/status
    perfattach stat -D 10 -I 10 -p $! -e faults --json >out &
    await test -s out
    echo >batches
    job_exits 0 $!
    rows out 'map(.value) | add | . >= 5000 and . < 5100'

    exits 0 perfattach stat -D 10 -I 10 -e faults --json -o counts sh -c \
        'until [ -s counts ]; do sleep 0.01; done; cli_workload 10000'
    rows counts 'map(.value) | add >= 10000'
    exits 0 perfattach stat -D 1h -e faults --json -o counts cli_workload 1000
    rows counts '.[0].value == null'
    matches err 'ended within --delay'
    exits 0 perfattach stat -D 0 -e faults --json cli_workload 1000
    rows err '.[0].value >= 1000'
}

test_a_duration_follows_the_delay() {
    needs root
    local start=${EPOCHREALTIME/./}
    exits 0 perfattach stat -D 200 -d 0.1 -I 1h -e cpu-clock --json
    local micros=$((${EPOCHREALTIME/./} - start))
    rows out ".[0].time | . >= 0.1 and . <= $micros / 1e6 - 0.2"
}

test_refusals() {
    refuses 2 'needs a command or --duration' stat -r 2 -a
    refuses 2 'excludes' stat -r 2 -I 100 true
    refuses 2 'excludes' stat -r 2 --per-thread true
    refuses 2 'excludes' stat -r 2 --each-cgroup / true
    refuses 2 '--repeat takes one whole number' stat -r 0 true
    refuses 2 '--delay takes a time.*"-1"' stat -D -1 true
}
