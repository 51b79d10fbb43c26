# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# perfattach stat --each-cgroup

# work NAME PAGES: prints a command that takes so many faults in a cgroup below $cgroup.
work() {
    echo "sh -c 'echo \$\$ >${cgroup:?}/$1/cgroup.procs; exec cli_workload $2'"
}

# meters ARGUMENT...: runs perfattach stat. Some kernels leave context switches untraced.
meters() {
    exits 0 perfattach stat "$@"
    needs traced-switches
}
has_traced_switches() { ! grep -qsw mixed err counts; }

test_json() {
    needs root cgroups
    mkdir "$cgroup"/{old,idle}
    meters --each-cgroup "$cgroup/" -e faults --json -- sh -c \
        "mkdir $cgroup/brief; $(work old 5000); $(work brief 10000); rmdir $cgroup/brief"
    local root=/${cgroup##*/}
    rows err "map(.cgroup) == [\"$root\", \"$root/brief\", \"$root/idle\", \"$root/old\"]"
    rows err 'map(.value | values / 1000 | floor) == [15, 10, 5]'
    rows err '.[1].flags == ["ended"] and .[2].state == "not_counted"'
}

test_table() {
    needs root cgroups
    mkdir "$cgroup"/{a,b} "$cgroup"/$'c\033[2J'
    meters --each-cgroup "${cgroup##*/}" -e faults,cpu-clock -- sh -c \
        "$(work a 1000); $(work b 100000)"
    matches err 'page-faults +cpu-clock \(ms\) +cgroup$'
    matches <(grep -o '/[ab]$' err | xargs) '^/b /a$'
    matches err '^ +100,[0-9]{3} +[0-9.,]+ +/perfattach-.*/b$'
    matches err '^ - did not run$'
    lacks err $'\033'
}

test_intervals_by_cpu() {
    needs root cgroups
    meters --each-cgroup "$cgroup" -e faults -A -I 10 --json -- sh -c \
        "$(work . 5000); until [ \$(wc -l <err) -gt $((2 * $(nproc --all))) ]; do sleep 0.01; done
        $(work . 5000)"
    rows err 'map(.value) | add | . >= 10000 and . < 10600'
    rows err "(map(.time) | unique | length) > 2 and (map(.cpu) | unique) == $(online_cpus | jq -s)"
}

test_overflow() {
    needs root cgroups
    mkdir "$cgroup"/{a,b}
    meters --each-cgroup "$cgroup" --max-cgroups 1 -e faults --json -o counts -- \
        sh -c "$(work a 5000)"
    rows counts '.[1] | .cgroup == null and .value >= 5000 and .value < 5300'
    matches err '2 cgroups found no room.*--max-cgroups'
}

test_live_table() {
    needs root cgroups
    mkdir "$cgroup"/{1..40}
    exits 0 env SHELL=/bin/sh script -qec \
        "stty rows 20; perfattach stat --each-cgroup $cgroup -e faults -I 20 -d 0.5" /dev/null
    (($(grep -c $'\033\\[H' out) >= 2)) || fail 'the table was not redrawn'
    matches out 'and 29 more'
}

test_refusals() {
    needs root cgroups
    refuses 1 'no cgroup' stat --each-cgroup "$cgroup/missing" -d 1
    refuses 2 'excludes' stat --each-cgroup "$cgroup" -p 1
    refuses 2 'requires --each-cgroup' stat --max-cgroups 5
}
