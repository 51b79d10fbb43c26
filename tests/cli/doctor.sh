# shellcheck shell=bash
# SPDX-License-Identifier: MIT

test_root() {
    needs root mounts
    exits 0 with_tracefs perfattach doctor --json
    rows out 'map(.check) == ["count-self", "count-kernel", "count-system", "count-cgroup",
        "hardware", "tracepoints", "kprobes", "uprobes", "bpf-attach"]'
    rows out 'all(.ok == (.reason == "none") and .ok == (.message == ""))'
    local -A expected=([count-self]=true [count-kernel]=true [count-system]=true [bpf-attach]=true
        [tracepoints]=true [hardware]=false [kprobes]=false [uprobes]=false [count-cgroup]=false)
    ! has_pmu || expected[hardware]=true
    ! has_cgroups || expected[count-cgroup]=true
    [[ ! -d /sys/bus/event_source/devices/kprobe ]] || expected[kprobes]=true
    [[ ! -d /sys/bus/event_source/devices/uprobe ]] || expected[uprobes]=true
    local check
    for check in "${!expected[@]}"; do
        rows out "any(.check == \"$check\" and .ok == ${expected[$check]})"
    done
}

test_unprivileged() {
    needs unprivileged
    exits 0 as_nobody doctor --json
    rows out 'map(select(.ok and .check != "hardware").check) == ["count-self"]'
    rows out 'map(select(.check | test("kernel|system|bpf")))
        | length == 3 and all(.reason == "permission" and (.message | test("CAP_PERFMON")))'
    local remedy
    remedy=$(jq -r 'select(.check == "count-system").message' out)
    exits 1 as_nobody stat -a -e cpu-clock -d 1
    has_line err "perfattach: $remedy"

    exits 0 as_nobody doctor
    matches out '^  Effective capabilities +none$'
    has_line out '  NO   Count the whole system'
}

test_facts() {
    needs counting
    ulimit -Sn 123
    exits 0 perfattach doctor
    matches out "^  perf_event_paranoid +$(</proc/sys/kernel/perf_event_paranoid)\$"
    matches out "^  Online CPUs +$(</sys/devices/system/cpu/online)\$"
    matches out '^  Open files +123 soft'
    has_line out '  yes  Count your own processes'
}
