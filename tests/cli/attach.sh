# shellcheck shell=bash
# SPDX-License-Identifier: MIT

sampler=$OBJECTS/cli_sampler.bpf.o

global() { awk -v name="$1" '$1 == name { print $3 }' out; }

# in_background ARGUMENT...: returns once the programs are attached.
in_background() {
    perfattach attach "$@" >out 2>err &
    await grep -q attached err
}

# finish_after_faults [PREFIX...]: takes 10,000 faults under a name that the programs know.
finish_after_faults() {
    ln -sf "$BIN/cli_workload" cli_marked
    "$@" ./cli_marked 10000
    kill -INT $!
    job_exits 0 $!
}

test_fires_once_per_period() {
    needs root
    in_background "$sampler" --program second -e page-faults -c 1
    finish_after_faults
    matches err 'attached second to page-faults every 1 event'
    between "$(global workload_runs)" 10000 10500
    between "$(global first_runs)" 0 0
}

test_each_program_fires_at_the_rate() {
    needs root
    # Some virtual machines take no timer interrupts on an idle CPU.
    sh -c 'while :; do :; done' &
    local start=${EPOCHREALTIME/./} name
    exits 0 perfattach attach "$sampler" -e cpu-clock -F 200 -d 0.5
    local most=$(((${EPOCHREALTIME/./} - start) * $(online_cpus | wc -l) / 5000))
    matches err "attached first, second to cpu-clock at 200 Hz on $(online_cpus | wc -l) CPU"
    for name in first_runs second_runs; do
        between "$(global $name)" 60 $most
    done
}

test_default_event_without_a_pmu() {
    needs root no-pmu
    exits 0 perfattach attach "$sampler" -d 0.01
    matches err 'to cpu-clock \(cycles is unavailable\) at 99 Hz'
    refuses 1 'no hardware PMU' attach "$sampler" -e cycles -d 0.01
}

test_prints_data_by_its_types() {
    needs root
    local cpu
    cpu=$(awk '{ print $39 }' /proc/self/stat)
    in_background "$sampler" -e page-faults -c 100 -C "$cpu" --max-entries 260
    finish_after_faults taskset -c "$cpu"
    has_line out '.rodata:'
    has_line out '  constant = -7'
    has_line out '  origin = {.x = 3, .colour = GREEN, .label = "home"}'
    matches out '^  bits = .*\.low = .*0x5,.*\.high = .*0x11'
    has_line out '  hostile = "\x1b[2J\n\xff"'
    has_line out '  sparse = [1, 2, ... 998 zeros]'
    has_line out '  [7] = {.x = 3, .colour = GREEN, .label = "home"}'
    has_line out '  ... 49 entries are zero'
    has_line out '  [<00 00 00 00>] = <ab 00 01>'
    has_line out 'ring (ringbuf): 0 records'
    diff <(grep CPU out) - <<<"  [0] CPU$cpu = $((100 + cpu))"
    diff <(grep -A 261 -xF 'squares (hash, 300 entries):' out | tail -n +2) <(
        for ((i = 0; i < 260; ++i)); do echo "  [$i] = $((i * i))"; done
        echo '  ... 40 more; raise --max-entries to see them'
    )
}

test_prints_hex_without_btf() {
    needs root
    "$BPF_CLANG" -target bpf -O2 -c -xc -o plain.o - <<<'char bytes[3] = {1, 2, 3};
        __attribute__((section("perf_event"))) int run(void) { return 0; }'
    exits 0 perfattach attach plain.o -d 0.01
    has_line out '  <01 02 03>'
}

test_bad_objects() {
    refuses 1 '"missing.o": No such file' attach missing.o
    mkfifo pipe
    echo 'int main;' >source.c
    head -c 1000 "$sampler" >truncated.o
    local file
    for file in . pipe source.c truncated.o "$BIN/cli_workload"; do
        refuses 1 'is not a BPF object' attach "$file"
    done
    refuses 1 'has no perf_event program' attach "$OBJECTS/cli_filter.bpf.o"
    refuses 1 'no program "third".*first, second$' attach "$sampler" --program third
    refuses 1 '"other" is not a perf_event program' attach "$sampler" --program other
}

test_refusals() {
    needs root
    refuses 1 'the verifier rejected' attach "$OBJECTS/cli_rejected.bpf.o"
    matches err 'invalid bpf_context access'
    refuses 2 'takes one event' attach "$sampler" -e cpu-clock,page-faults
    refuses 1 'perf_event_max_sample_rate' attach "$sampler" -F 2000000000
    cp "$sampler" sampler.o
    exits 1 as_nobody attach sampler.o
    matches err 'CAP_BPF and CAP_PERFMON'
}

tracer=$OBJECTS/cli_tracer.bpf.o

test_prints_what_tracing_programs_send() {
    needs root mounts
    ln -s "$BIN/cli_traced" @traced
    exits 0 with_tracefs perfattach attach "$tracer" --program=on_{close,entry,probe} -- ./@traced
    diff <(grep '^calls: ' out) <(for number in 1 2 3; do
        printf 'calls: {.number = %s, .from = "%s"}\n' $number uprobe -$number usdt $number close
    done)
    has_line out 'calls (perf_event_array): 9 records'
    has_line out 'places (ringbuf): 3 records'
    matches err 'attached on_entry to uprobe:cli_traced:traced in process'
}

test_names_stacks_by_the_pid_beside_them() {
    needs root first-pid-namespace
    in_background "$tracer" --program on_probe
    cli_traced
    kill -INT $!
    job_exits 0 $!
    matches out '^places: \{\.pid = [0-9]+, \.stack_id = [0-9]+\}$'
    matches out '^ +0x[0-9a-f]+ traced\+0x[0-9a-f]+ at .*traced.c:[0-9]+ \(.*/cli_traced\)$'
    matches out ' before_main\+'
}

test_a_type_can_be_chosen() {
    needs root
    exits 0 perfattach attach "$tracer" --program on_entry --type 'calls=struct place' -- cli_traced
    matches out '^calls: \{\.pid = 3, '
    refuses 2 'no type "cal"' attach "$tracer" --type cal
    refuses 2 'no map "cals"' attach "$tracer" --type cals=call
}

test_a_tail_call_sends_a_record_that_ends_within_its_type() {
    needs root
    exits 0 perfattach attach "$tracer" --program on_main --type line -- cli_traced
    has_line out 'calls: {.number = 7, .text = "ab", ...}'
}

test_a_usdt_program_goes_to_the_library_that_the_command_loads() {
    needs root
    mkdir own
    cc -shared -fPIC -I"$SOURCE/tests" "$SOURCE/tests/cli/traced.c" -o own/cli_traced
    cc -Lown -l:cli_traced -Wl,-rpath,"$PWD/own" -o program
    exits 0 perfattach attach "$tracer" --program on_probe -- ./program
    has_line out 'calls (perf_event_array): 3 records'
}
