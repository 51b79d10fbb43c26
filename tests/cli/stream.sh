# shellcheck shell=bash
# SPDX-License-Identifier: MIT

test_json_has_each_hit_with_its_fields() {
    needs root mounts
    exits 0 with_tracefs perfattach stream --json -e syscalls:sys_enter_close --filter 'fd > 70001' \
        -e usdt:cli_traced:tests:number -e syscalls:sys_exit_close --filter 'ret < 0' -- cli_traced
    rows out 'map(.fields | .fd // .arg0 // .ret) == [-1, -9, -2, 70002, -9, -3, 70003, -9]'
    rows out 'map(.time_ns) | . == sort'
    rows out '.[0] | keys_unsorted == ["time_ns", "cpu", "pid", "tid", "event", "ip", "addr", "period", "fields"]'
    rows out 'all(.pid == .tid and .period == 1 and .addr == null) and .[3].event == "syscalls:sys_enter_close"'
}

test_losses_are_lines_and_the_command_stays_out_of_the_json() {
    needs counting
    # The reader is stopped while the faults are taken.
    # shellcheck disable=SC2016
    exits 0 perfattach stream --json -e page-faults --buffer-size 16K -- \
        sh -c 'kill -STOP $PPID; cli_workload 20000; echo words; kill -CONT $PPID'
    rows out 'any(has("lost")) and (map(.lost // .period) | add | . > 20000 and . < 21000)'
    has_line err words
    matches err 'samples were lost; raise --buffer-size'
}

test_a_period_and_text() {
    needs counting
    exits 0 perfattach stream -e page-faults -c 1000 -- taskset -c 0 cli_workload 10000
    is_empty out
    between "$(grep -cE '^[0-9]+\.[0-9]{9} CPU[0-9]+ [0-9]+/[0-9]+ page-faults ip=0x.* addr=0x.* period=1000$' err)" 10 10
}

test_chains_are_named() {
    needs root mounts
    exits 0 with_tracefs perfattach stream -g --json -e usdt:cli_traced:tests:number -o records cli_traced
    rows records 'map([.chain[0, 1].function]) == [["traced", "before_main"], ["traced", "main"], ["traced", "main"]]'
}

test_a_chain_from_before_an_exec_gets_no_names_from_after_it() {
    needs root mounts
    # The first program takes its sample while the reader is stopped, and the second has its layout.
    cat >program.c <<'END'
#include <signal.h>
#include <unistd.h>
void NAME(void) { close(70000); }
int main(int count, char **words) {
    if (count == 1) return kill(getppid(), SIGCONT) || usleep(300000);
    usleep(300000), kill(getppid(), SIGSTOP), usleep(50000), NAME();
    return execv(words[1], words + 1);
}
END
    cc -no-pie -DNAME=before program.c -o first
    cc -no-pie -DNAME=after program.c -o second
    exits 0 with_tracefs perfattach stream -g --json -e uprobe:./first:before -- ./first ./second
    rows out 'length == 1 and .[0].chain[0].function == null'
}

test_a_chain_gets_no_names_from_a_later_program_of_the_same_file() {
    needs root mounts
    # As above, but the middle program takes the sample, and the first is run again after it.
    cat >program.c <<'END'
#include <signal.h>
#include <unistd.h>
void NAME(void) { close(70000); }
int main(int count, char **words) {
    if (count == 1) return kill(getppid(), SIGCONT) || usleep(300000);
    if (count == 3) usleep(300000), kill(getppid(), SIGSTOP), usleep(50000);
    NAME();
    return execv(words[1], words + 1);
}
END
    cc -no-pie -DNAME=outer program.c -o first
    cc -no-pie -DNAME=inner program.c -o second
    exits 0 with_tracefs perfattach stream -g --json -e uprobe:./second:inner -- ./first ./second ./first
    rows out 'length == 1 and .[0].chain[0].function == null'
}

test_dummy_reports_each_exec_in_time_order() {
    needs counting
    exits 0 perfattach stream --json -e dummy,page-faults -- env env true
    rows out 'map(select(.exec).pid) == [.[0].pid, .[0].pid, .[0].pid] and map(.time_ns) == (map(.time_ns) | sort)'
}

test_a_running_process_until_a_signal() {
    needs counting
    mkfifo input
    cli_workload 100 1000 <>input >workload &
    await grep -q ready workload
    perfattach stream --json -e page-faults -p $! >out 2>err &
    await eval 'echo >input && sleep 0.02 && [[ -s out ]]'
    kill -INT $!
    job_exits 0 $!
    rows out 'length > 0 and all(.addr > 0)'
}

test_text_from_the_target_stays_text() {
    needs root mounts
    ln -s /bin/true $'\033[2J\n"\377'
    exits 0 with_tracefs perfattach stream -e sched:sched_process_exec -- ./$'\033'*
    matches err 'filename="\./\\x1b\[2J\\n\\"\\xff"'
    exits 0 with_tracefs perfattach stream --json -e sched:sched_process_exec -- ./$'\033'*
    rows out '.[0].fields.filename == "./\u001b[2J\n\"\ufffd"'
}

test_refusals() {
    refuses 2 '--event is required' stream true
    refuses 2 'only tracepoints and probes take a filter' stream -e faults --filter 'a == 1' true
    refuses 2 'requires --event' stat --filter 'a == 1' true
}

test_a_hit_that_counts_for_many_is_one_sample() {
    needs root mounts
    exits 0 with_tracefs perfattach stream --json -e sched:sched_stat_runtime -- sleep 0.01
    rows out 'length > 0 and all(.period == .fields.runtime)'
    is_empty err
}
