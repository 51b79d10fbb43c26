# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# What stat counts, and how it shows it.

# faults ARGUMENT...: the page faults that stat reports.
faults() {
    exits 0 perfattach stat -e page-faults --json -o counts "$@"
    jq -s 'map(.value) | add' counts
}

test_command_has_known_faults() {
    needs counting
    between $(($(faults -- cli_workload 10000) - $(faults -- cli_workload 0))) 9980 10020
    rows counts '.[0] | .event == "page-faults" and .state == "exact" and .raw == .value
        and .enabled_ns > 0 and .running_ns == .enabled_ns and .unit == "" and .scale == 1
        and (.flags | type) == "array" and ([has("cpu", "time", "reason")] | any | not)'
}

test_descendants_count_unless_told() {
    needs counting
    local script='cli_workload 10000; cli_workload 10000; true'
    between "$(faults -- sh -c "$script")" 20000 21000
    between "$(faults --no-inherit -- sh -c "$script")" 1 1000
}

test_events_as_people_type_them() {
    needs counting
    exits 0 perfattach stat -e ' { Task-Clock , faults } ' --event=MINOR_FAULTS -ecpu-clock -j true
    rows err 'map(.event) == ["task-clock", "page-faults", "minor-faults", "cpu-clock"]'
    rows err '.[0].unit == "ns"'
}

test_agrees_with_perf() {
    needs counting perf
    seq 150000 >input
    # perf wraps us, so it counts the same run, and our own start as well.
    local both=(perf stat '-x,' -o theirs -e 'page-faults,task-clock' --
        perfattach stat -e 'page-faults,task-clock' --json -o ours --)
    theirs() { awk -F, -v name="$1" '$3 ~ name { print int($1) }' theirs; }
    ours() { jq "select(.event == \"$1\") | .value / $2 | floor" ours; }
    exits 0 "${both[@]}" true
    local start_faults=$(($(theirs page-faults) - $(ours page-faults 1)))
    local start_ms=$(($(theirs task-clock) - $(ours task-clock 1e6)))
    # Our start varies by tens of faults under a sanitizer, so the work must have many more.
    exits 0 "${both[@]}" sh -c 'xz -k input && cli_workload 40000'
    local faults=$(($(theirs page-faults) - start_faults)) ms=$(($(theirs task-clock) - start_ms))
    between "$(ours page-faults 1)" $((faults * 99 / 100)) $((faults * 101 / 100))
    between "$(ours task-clock 1e6)" $((ms * 85 / 100 - 20)) $((ms * 115 / 100 + 20))
}

test_table() {
    needs counting
    exits 0 perfattach stat -- cli_workload 10000
    is_empty out
    has_line err ' Counts for "cli_workload 10000":'
    matches err '^ +[0-9,]+\.[0-9]{2} ms  task-clock +[01]\.[0-9]{2} CPUs utilised'
    matches err '^ +10,[0-9]{3} +page-faults +[0-9.]+ [KM]/s'
    matches err '^ [0-9.]+ s elapsed, [0-9.]+ s user, [0-9.]+ s system$'
    lacks err '<unsupported>'
}

test_rates_on_a_crowded_pmu() {
    needs counting
    exits 0 cli_scripted stat -e dummy true
    matches err ' 3,000,000,000 +cycles +3\.00 GHz$'
    matches err ' instructions +1\.50 instructions per cycle$'
    matches err ' instructions:u +2\.00 instructions per cycle$'
    matches err ' 20,000 +branch-misses +2\.50 % of branches +\(scaled: ran 25\.0%\)$'
    matches err ' L1-dcache-load-misses +12\.50 % of accesses$'
    matches err ' 12,345\.00 Joules +power/energy-pkg/ +[0-9,.]+ Joules/s$'
    matches err ' <not counted> +cache-references +\[1\]$'
    matches err ' <not counted> +ref-cycles +\[1\]$'
    has_line err ' [1] pinned events hold the counters'

    exits 0 cli_scripted stat -e dummy --json true
    rows err '.[4] | .state == "scaled" and .value == 800000 and .raw == 200000'
    rows err '.[8] | .state == "not_counted" and .value == null and .reason == "busy"
        and .flags == ["starved"]'
    rows err '.[10] | .value == 49380 and .scale == 0.25 and .unit == "Joules"'
}

test_no_pmu() {
    needs counting no-pmu
    exits 0 perfattach stat true
    matches err '^ No cycles, instructions, branches, branch-misses: .*no hardware PMU'
    exits 0 perfattach stat -e cycles,page-faults,instructions true
    matches err '<unsupported> +cycles +\[1\]$'
    matches err '<unsupported> +instructions +\[1\]$'
    matches err '^ \[1\] .*no hardware PMU'
    exits 0 perfattach stat -e cycles,page-faults --json true
    rows err '.[0] | .state == "unsupported" and .value == null and .reason == "no_pmu"'
    refuses 1 'cpu-clock' stat -e cycles touch ran
    [[ ! -e ran ]] || fail 'the command ran with nothing to count'
}

test_per_cpu_rows_of_a_command() {
    needs counting
    local cpu
    cpu=$(awk '{ print $39 }' /proc/self/stat)
    exits 0 taskset -c "$cpu" perfattach stat -A -e page-faults --json cli_workload 10000
    rows err "map(.cpu) == [$(online_cpus | paste -sd,)]"
    rows err "all(if .cpu == $cpu then .value >= 10000 and .value < 10500
        else .value == null and .reason == \"idle\" end)"
}

test_system_wide() {
    needs root
    between "$(faults -a -- cli_workload 10000)" 10000 100000000
    exits 0 perfattach stat -A -e cpu-clock -d 0.2 --json
    rows out "map(.cpu) == [$(online_cpus | paste -sd,)] and all(.value >= 2e8)"
    # A CPU list alone is system-wide, although sleep itself takes no time.
    exits 0 perfattach stat -C "$(online_cpus | tail -n 1)" -A -e cpu-clock --json sleep 0.2
    rows err "map(.cpu) == [$(online_cpus | tail -n 1)] and .[0].value >= 2e8"
}

test_cgroup() {
    needs root cgroups
    local path=${cgroup:?} name
    for name in "$path" "${path##*/}"; do
        between "$(faults -a -G "$name" -- sh -c "cli_workload 5000
            echo \$\$ >$path/cgroup.procs; exec cli_workload 10000")" 10000 10500
    done
    refuses 1 'no cgroup' stat -G "$path/missing" -d 1
}

test_intervals_of_a_process() {
    needs counting
    mkfifo batches
    cli_workload 5000 2 <>batches >ready &
    await test -s ready
    await grep -q '^State:.S' /proc/$!/status
    perfattach stat -p " $! " -e page-faults -I 20 --json >out &
    await test -s out
    echo >batches
    await jq -se 'any(.value > 0) and .[-1].value == null' out >/dev/null
    echo >batches
    job_exits 0 $!
    # The second batch ends the process, so only a last, partial interval can complete the sum.
    rows out 'map(.value) | add | . >= 10000 and . < 10100'
    rows out '.[0] | .value == null and .state == "not_counted" and .reason == "idle"'
    rows out 'map(.time) | . == unique'
}

test_intervals_keep_to_their_grid() {
    needs counting
    perfattach stat -e task-clock -I 100 -d 1.25 --json -o counts sleep 30 &
    await test -s counts
    # Miss a deadline by half an interval: the rows after it must not stay late.
    kill -STOP $!
    sleep 0.25
    kill -CONT $!
    job_exits 0 $!
    rows counts '.[-1].time >= 1.25 and length <= 12'
    rows counts '.[2:-1] | map(.time * 1000 % 100) | min < 25'
}

test_unprivileged() {
    needs unprivileged
    exits 0 as_nobody stat -e page-faults,context-switches --json true
    rows err '.[0] | .value > 0 and (.flags | index("user_only"))'
    rows err '.[1] | .value == null and .state == "unsupported"'
    exits 0 as_nobody stat -e page-faults,minor-faults:u true
    matches err 'page-faults .*\[1\]$'
    matches err 'minor-faults:u .*/s$'
    matches err '\[1\] counted in user mode only'
    exits 1 as_nobody stat -a -d 1
    matches err 'perf_event_paranoid'
}

test_setuid_cuts_the_count_off() {
    needs unprivileged setuid
    # Enough to change the uid, with nothing to gain from it.
    install -m 4755 -o 65533 /bin/true privileged
    exits 0 as_nobody stat -e page-faults --json ./privileged
    rows err '.[0] | .reason == "cut_off" and (.flags | index("cut_off"))'
    exits 0 as_nobody stat -e page-faults ./privileged
    matches err 'page-faults +cut off \[1\]'
}

test_foreign_text_stays_text() {
    needs counting
    exits 0 perfattach stat -e page-faults true $'\e[2J\n\xff\xc2\x9b' $'\xe2\x82'
    has_line err ' Counts for "true \x1b[2J\n\xff\x9b \xe2\x82":'
    refuses 127 'x1b' stat $'\e[2J'
    lacks err $'\e'
    refuses 2 'x1b' stat $'--\e[2J'
    lacks err $'\e'
}

# with_topology SOCKET CORE COMMAND...: runs it as if every CPU were on that core.
with_topology() {
    echo "$1" >physical_package_id
    echo "$2" >core_id
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'for file in physical_package_id core_id; do
        for path in /sys/devices/system/cpu/cpu*/topology/$file; do mount --bind $file $path; done
    done; exec "$@"' sh "${@:3}"
}

test_cores_and_sockets() {
    needs root mounts
    local cpus
    cpus=$(online_cpus | wc -l)
    exits 0 perfattach stat --per-core -e cpu-clock -d 0.01 --json
    rows out "length == $(lscpu --online --parse=CORE | grep -v '^#' | sort -u | wc -l)
        and (map(.cpus) | add) == $cpus and all(.value >= .cpus * 1e7)"
    exits 0 with_topology 3 7 perfattach stat --per-core -e faults --json cli_workload 10000
    rows err "all(.socket == 3 and .core == 7) and (map(.cpus) | add) == $cpus
        and (map(.value) | add | . >= 10000 and . < 10200)"
    exits 0 with_topology 3 7 perfattach stat --per-socket -e faults cli_workload 10000
    matches err "^ +S3 +$cpus CPUs? +10,[0-9]{3} +page-faults"
}
