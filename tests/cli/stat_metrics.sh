# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# perfattach stat -M

half='half=page-faults / 2'

# halves FIELDS ARGUMENT...: for each value of the fields, the metric is half of the event.
halves() {
    exits 0 perfattach stat -M "$half" --json -o counts "${@:2}"
    rows counts "any(.metric and .value > 0) and (group_by([$1]) | all(length == 2
        and .[0].event == \"page-faults\" and .[1].metric == \"half\"
        and (if .[0].value then .[1].value == .[0].value / 2
            else .[1].value == null and .[0].reason and .[1].reason == .[0].reason end)))"
}

test_events_then_metrics() {
    needs counting
    exits 0 perfattach stat -e task-clock -M "$half" --metrics 'less=-half' --json cli_workload 10000
    rows err '.[0].event == "page-faults" and (.[-3:] | map(.event // .metric))
        == ["task-clock", "half", "less"]'
    rows err '.[-2] | .value >= 5000 and .value < 5100 and .state == "exact"
        and keys_unsorted == ["metric", "value", "unit", "state", "flags"]'
    rows err '.[-1].value == -.[-2].value'
}

test_every_kind_of_row() {
    needs counting
    halves 0 cli_workload 1000
    halves .cpu -A cli_workload 1000
    halves .socket,.die,.core --per-core cli_workload 1000
    halves .socket --per-socket cli_workload 1000
    halves .tid --per-thread cli_workload threads worker 1000 2000 </dev/null
    halves .time -I 10 sh -c 'cli_workload 1000; sleep 0.05'
    halves 0 -r 2 cli_workload 1000
}

test_each_cgroup() {
    needs root cgroups
    mkdir "${cgroup:?}"/{busy,idle}
    local work=(sh -c "echo \$\$ >$cgroup/busy/cgroup.procs; exec cli_workload 10000")
    halves .cgroup --each-cgroup "$cgroup" "${work[@]}"
    halves .cgroup,.socket --each-cgroup "$cgroup" --per-socket "${work[@]}"
    exits 0 perfattach stat -M "$half" --each-cgroup "$cgroup" "${work[@]}"
    matches err 'page-faults +half +cgroup$'
    matches err '^ +10,[0-9]{3}.? +5,[0-9]{3}\.[05]0.? +/.*/busy$'
    matches err '^ +- +- +/.*/idle$'
    exits 0 perfattach stat -M "$half" --each-cgroup "$cgroup" -x, "${work[@]}"
    matches err '^,,,perfattach-.*/busy,,,5[0-9]{3}\.[05]0,half$'
}

test_elapsed_time_is_that_of_the_interval() {
    needs root
    exits 0 perfattach stat -M 'seconds=duration_time + 0 * cpu-clock' -I 10 -d 0.05 --json
    rows out 'map(select(.metric)) | (map(.value) | add) - .[-1].time | fabs < 1e-5'
}

test_table_and_columns() {
    needs counting
    local metrics="$half,tiny=-faults / faults / 8000,none=faults / 0"
    exits 0 perfattach stat -M "$metrics" cli_workload 10000
    matches err '^ +5,0[0-9]{2}\.[05]0 +half$'
    matches err '^ +-0\.000125 +tiny$'
    matches err '^ +<not counted> +none +\[[0-9]\]$'
    matches err '^ \[[0-9]\] faults / 0 divides by zero$'
    lacks err 'task-clock'
    exits 0 perfattach stat -M "$metrics" -x, -r 2 cli_workload 10000
    has_line err ',,,,,,-0.000125,tiny'
    has_line err ',,,,,,,none'
    has_line err '# none has no value: faults / 0 divides by zero'
    has_line <(grep -v '^#' err | awk -F, '{ print NF }' | uniq | xargs) 8
}

test_no_pmu() {
    needs counting no-pmu
    local mode
    for mode in -i -A; do
        exits 0 perfattach stat $mode -M ipc,topdown-retiring,cpus-utilised --json true
        rows err 'map(select(.metric == "ipc")) | length > 0
            and all(.value == null and .state == "unsupported" and .reason == "no_pmu")'
        rows err 'any(.metric == "topdown-retiring" and .value == null and (.message | length) > 0)'
        rows err 'any(.metric == "cpus-utilised" and .value > 0)'
    done
    refuses 1 'no hardware' stat -M ipc true
}

test_refusals() {
    refuses 2 "did you mean 'ipc'" stat -M ipcc true
    refuses 2 'empty' stat -M '' true
    refuses 2 'metric' stat -M 'x=faults +' true
}
