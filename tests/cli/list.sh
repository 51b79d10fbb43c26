# shellcheck shell=bash
# SPDX-License-Identifier: MIT

test_software_events_can_be_counted() {
    needs root
    exits 0 perfattach list sw --json
    rows out 'all(.kind == "software")'
    rows out 'any(.event == "page-faults" and .aliases == ["faults"] and .description != "")'
    local events
    events=$(jq -r 'select(has("reason") | not).event' out | paste -sd,)
    exits 0 perfattach stat -e "$events" --json true
    rows err 'length >= 9 and all(.state == "exact")'
}

test_filters() {
    exits 0 perfattach list --json OR-FAULT
    rows out 'map(.event) | contains(["minor-faults", "major-faults"]) and all(test("or.fault"))'
    exits 0 perfattach list --json 'task-c?ock' 'migration[s]' preset
    rows out 'map(.event) == ["task-clock", "cpu-migrations", "@hardware", "@cache", "@software"]'
    refuses 1 'no event here matches "zzzz"' list zzzz
}

test_grouped_by_kind() {
    needs counting no-pmu
    exits 0 perfattach list
    has_line out 'Software events:'
    matches out '^  page-faults +[A-Za-z].*\(also faults\)'
    matches out '^  10 events cannot be counted here \(no_pmu\)'
    lacks out '^  cycles '
    exits 0 perfattach list hardware --json
    rows out 'length == 10 and all(.reason == "no_pmu")'
}

test_tracepoints() {
    needs root mounts
    exits 0 with_tracefs perfattach list 'sched:sched_sw?tch'
    has_line out 'Tracepoints:'
    has_line out '  sched:sched_switch'
}

test_metrics() {
    needs counting
    local words
    for words in '' metrics utilis; do
        # shellcheck disable=SC2086
        exits 0 perfattach list $words
        has_line out 'Metrics, for stat -M:'
        matches out '^  cpus-utilised +CPU time'
    done
    exits 0 perfattach list --json metric
    rows out 'all(.kind == "metric") and any(.event == "ipc")'
    exits 0 perfattach list --json metric task-clock
    rows out 'map(.kind) | unique == ["metric", "software"]'
    for words in '' cpu; do
        # shellcheck disable=SC2086
        exits 0 perfattach list --json $words
        rows out 'length > 0 and all(.kind != "metric")'
    done
}
