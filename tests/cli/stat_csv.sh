# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# perfattach stat -x

# shape FILE: its distinct lines, without what differs between runs. Decimals keep their length.
shape() {
    sed -E 's/^# started on .*/# started/; s/[KMG]\/sec/\/sec/
        s/(^|[^.0-9])[0-9]+/\1N/g; s/[0-9]/d/g' "$1" | awk '!seen[$0]++'
}

# same_shape ARGUMENT...
same_shape() {
    perf stat -x, -o theirs "$@" >/dev/null
    exits 0 perfattach stat -x, -o ours "${@/#--for-each-cgroup/--each-cgroup}"
    diff <(shape theirs) <(shape ours | grep -v '^# .* is ') || fail "perf's columns differ for $*"
}

test_commands_as_in_perf() {
    needs counting perf
    same_shape -e task-clock,faults,cs,duration_time true
    same_shape -e '{faults,minor-faults}:u,software/config=2,period=1/' true
    same_shape -e task-clock,faults -r 2 true
    same_shape -e task-clock,faults -r 1 true
}

test_the_system_as_in_perf() {
    needs root perf no-pmu
    local mode
    same_shape true
    for mode in -A --per-core --per-socket '-I 10' '-A -I 10' '--per-socket -r 2'; do
        # shellcheck disable=SC2086
        same_shape -a $mode -e cpu-clock,faults,cycles sleep 0.1
    done
}

test_cgroups_as_in_perf() {
    needs root perf cgroups
    local work=(sh -c "echo \$\$ >${cgroup:?}/cgroup.procs; exec cli_workload 100")
    local name=/${cgroup##*/}
    same_shape -a -e cpu-clock,faults -G "$name" "${work[@]}"
    same_shape -a -e cpu-clock,faults -G "$name" -r 2 "${work[@]}"
    same_shape -a -e cpu-clock,faults --for-each-cgroup "$name" "${work[@]}"
}

test_threads_as_in_perf() {
    needs counting perf
    mkfifo input
    cli_workload 1 1 <>input >ready &
    await test -s ready
    await grep -q '^State:.S' /proc/$!/status
    local pid=$!
    same_shape --per-thread -p $pid -e task-clock,faults true
    matches ours "^cli_workload-$pid,<not counted>,msec,task-clock(:u)?,0,100.00,,$"
}

test_known_faults() {
    needs root
    exits 0 perfattach stat -x '\t' -e Faults,@software,cs cli_workload 10000
    is_empty out
    matches err $'^10[0-9]{3}\t\tFaults\t[0-9]+\t100.00\t[0-9]+\\.[0-9]{3}\t[KM]/sec$'
    matches err $'^10[0-9]{3}\t\tpage-faults\t'
    matches <(tail -n 1 err) $'\tcs\t'
    exits 0 perfattach stat -x ';' -e cpu-clock -d 0.01
    is_empty out
    matches err '^[0-9.]+;msec;cpu-clock;[0-9]+;100.00;[0-9.]+;CPUs utilized$'
}

test_a_crowded_pmu() {
    needs counting
    exits 0 cli_scripted stat -e dummy -x, true
    has_line err '3000000000,,cycles,1000000000,100.00,3.000,GHz'
    has_line err '4500000000,,instructions,1000000000,100.00,1.50,insn per cycle'
    has_line err '20000,,branch-misses,250000000,25.00,2.50,of all branches'
    has_line err '125,,L1-dcache-load-misses,1000000000,100.00,12.50,of all L1-dcache accesses'
    has_line err '<not counted>,,ref-cycles,0,0.00,,'
    has_line err '12345.00,Joules,power/energy-pkg/,1000000000,100.00,,'
}

test_unprivileged() {
    needs unprivileged setuid
    exits 0 as_nobody stat -x, -e faults,minor-faults:u,software/config=2/ true
    has_line <(cut -d, -f3 err | xargs) 'faults:u minor-faults:u software/config=2/u'
    install -m 4755 -o 65533 /bin/true privileged
    exits 0 as_nobody stat -x, -e faults ./privileged
    matches err '^# faults:u was cut off: .*setuid'
}

test_names_add_no_columns_or_lines() {
    needs counting
    exits 0 perfattach stat -x, -e faults --per-thread cli_workload threads $'#a,b\n1,\e' 100 </dev/null
    matches err "^_a_b.1_.-$(xargs <out),[^,]+,,faults"
    has_line <(grep -v '^# ' err | awk -F, '{ print NF }' | xargs) '8 8'
}

test_refusals() {
    refuses 2 'excludes' stat -x, --json true
    refuses 2 '--field-separator takes text' stat -x '' true
    refuses 2 '--field-separator takes text' stat -x $'\n' true
}
