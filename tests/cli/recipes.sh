# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Runs the commands of docs/recipes.md, on programs whose answers are known.

# cook HEADING: runs the section's commands, with all their output in `out`. They watch for a second
# where the manual says ten.
cook() {
    # shellcheck disable=SC2016
    sed -n "/^## $1/,/^## /p" "$SOURCE/docs/recipes.md" | sed -n '/^```sh$/,/^```$/{/^```/!p}' |
        sed 's/-d 10\b/-d 1/' >recipe
    matches recipe '^perfattach '
    bash -e recipe >out 2>&1 || fail "the recipe failed"
}

# program NAME COMMAND: makes ./NAME.
program() {
    printf '#!/bin/sh\nexec %s\n' "$2" >"$1"
    chmod +x "$1"
}

test_why_is_this_slow() {
    needs root
    program app 'cli_workload 30000'
    cook 'Why is this slow'
    matches out ' 30,[0-9]{3} +page-faults'
    matches out 'cli_workload +touch'
    matches out '^Callees of main'
    matches out '^ +[0-9.]+% +[0-9.,]+ ms +cli_workload +touch'
    matches out 'running$'
    matches app.svg '<title>touch'
}

test_did_my_change_help() {
    needs root
    program before 'cli_workload 40000'
    program after 'cli_workload 4000'
    cook 'Did my change help'
    matches out ' 40,[0-9]{3} +page-faults.*(\+-|±)'
    matches out ' 4,[0-9]{3} +page-faults.*(\+-|±)'
    matches out '^In all, cpu-clock went from .* ms to .* ms \(-'
    matches changes.svg 'before, .* after'
}

test_which_container_is_it() {
    needs root cgroups
    # shellcheck disable=SC2154
    mkdir "$cgroup"/{busy,quiet}
    # shellcheck disable=SC2016
    sh -c 'echo $$ >"$1/cgroup.procs"; exec sleep 60' sh "$cgroup/quiet" &
    # shellcheck disable=SC2016
    sh -c 'echo $$ >"$1/cgroup.procs"; : >started; while :; do :; done' sh "$cgroup/busy" &
    await test -e started
    CONTAINERS=$cgroup cook 'Which container is it'
    matches out 'cpus-utilised'
    matches out '^ +[0-9.,]+\*? .*/busy$' # a host may leave switches untraced
    matches <(grep -A1 ' Cgroup$' out) '% .*/busy$'
}

test_which_request_is_it() {
    needs root go
    mkfifo food
    worker_labels <>food >ready &
    local worker=$!
    await test -s ready
    echo alternate 1000000 >food
    PID=$worker cook 'Which request is it'
    matches out '^ +Share +samples +endpoint$'
    matches <(grep -A2 ' endpoint$' out | xargs) ' /cart .* /search$'
}
