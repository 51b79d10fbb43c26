# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# The profile command. Only processes that a test starts are sampled.

# Sampling every page fault of cli_workload gives known counts, however loaded the machine is.
faults=(-e page-faults -c 1)
# Others have the ring source and little locked memory. With a short copy, it holds a whole test.
has_root || faults+=(--stack-bytes 512)

# stacks FILE FILTER: FILTER is true of the JSON profile, in which `samples` adds up counts.
stacks() {
    jq -e "def samples(f): map(select(f).count) | add // 0; $2" "$1" >/dev/null ||
        fail "not true of $1: $2"
}

# Starts cli_workload after PREFIX..., to take 200 faults and wait again once it is fed. Its pid is
# $worker.
start_worker() {
    mkfifo food
    "$@" cli_workload 200 2 <>food >ready &
    worker=$!
    await test -s ready
}

# For the place of a command, which runs once the profiler has started.
feed=(sh -c 'echo >food; until grep -q done ready; do sleep 0.01; done')
# Only the leaf counts: whether the C library faults below it depends on where that was loaded.
worker_faults='samples(.userStack[0] // "" | test("^touch($|[.])"))'

test_usage() {
    refuses 2 'nothing to profile' profile
    refuses 2 'nothing to profile' profile -C 0 -d 1
    refuses 2 'excludes' profile -U -K true
    refuses 2 'excludes' profile -F 1 -c 1 true
    refuses 2 'excludes' profile --mntns 1 -p $$
    refuses 2 '--format takes .*"png"' profile -f png true
    refuses 2 '"cpu.json.gz" shows no format' profile -o cpu.json.gz true
    refuses 2 '--source takes .*"perf"' profile --source perf true
    refuses 2 "did you mean 'page-faults'" profile -e page-fautls true
    refuses 2 'memory' profile --memory 1K true
    local text
    for text in 0 -1 2M 1x nan 1ib ''; do
        refuses 2 "--stack-bytes takes a size.*\"$text\"" profile --stack-bytes "$text" true
    done
    for text in 0 abc 'net:.1.' /proc/self/ns/net /dev/null '' ','; do
        refuses 2 "--mntns takes a mount namespace.*\"$text\"" profile --mntns "$text" true
    done
    refuses 1 'cannot open "/no/such"' profile --mntns /no/such true
}

test_table() {
    needs counting
    start_worker
    exits 0 perfattach profile "${faults[@]}" --lines -p "$worker" "${feed[@]}"
    is_empty out
    matches err '^ +Self +Total +File +Function$'
    grep -A1 Function err >hottest
    matches hottest '^ +(9.|100)\..% +(9.|100)\..% +cli_workload +touch'
    matches err '^ +0\..% +(9.|100)\..% +cli_workload +main$'
    matches err '^perfattach: 2[0-9]{2} samples of page-faults.* s \((bpf|ring) source, .* stack copy'
    lacks err $'\e'
}

test_recursion_counts_once() {
    needs counting
    # shellcheck disable=SC2016
    exits 0 perfattach profile "${faults[@]}" bash -c 'f() { (($1)) && f $(($1 - 1)); :; }; f 20'
    matches err ' bash '
    lacks err '(10[1-9]|1[1-9][0-9]|[2-9][0-9]{2}|[0-9]{4})\.[0-9]%'
}

test_formats_follow_the_name() {
    needs counting
    local name
    for name in a.pprof a.pb.gz a.folded a.JSON a.svg a.txt; do
        exits 0 perfattach profile "${faults[@]}" -o $name cli_workload 100
        is_empty out
    done
    gzip -t <a.pprof
    gzip -t <a.pb.gz
    matches a.folded '^cli_workload;.*;main;touch[^;]* 100$'
    stacks a.JSON "$worker_faults == 100"
    matches a.svg '<title>touch[^ ]* \(100 samples'
    matches a.txt Function
    exits 0 perfattach profile -f JSON -o a.svg true
    stacks a.svg 'type == "array"'
}

test_timelines_and_otlp() {
    needs counting
    exits 0 perfattach profile "${faults[@]}" -o a.speedscope.json sh -c 'cli_workload 100; cli_workload 50; true'
    # shellcheck disable=SC2016
    stacks a.speedscope.json '.shared.frames as $all | [.profiles[] | select(.name | startswith("cli_workload"))
        | [.samples[] | select($all[.[-1]].name | test("^touch($|[.])"))] | length] == [100, 50]'
    lacks a.speedscope.json 'time unknown'
    exits 0 perfattach profile "${faults[@]}" --timeline -f json cli_workload 100
    stacks out 'length > 0 and all(.count == (.timeline | length) and .timeline == (.timeline | sort_by(.timeNs)))'
    OTEL_SERVICE_NAME='the shop' exits 0 perfattach profile "${faults[@]}" -o a.otlp.pb cli_workload 100
    matches a.otlp.pb 'the shop'
    OTEL_RESOURCE_ATTRIBUTES=team refuses 2 "'team' is not KEY=VALUE" profile -o a.otlp true
}

test_labels_of_goroutines() {
    needs root
    needs go
    mkfifo food
    GODEBUG=asyncpreemptoff=1 worker_labels <>food >ready &
    local worker=$!
    await test -s ready
    # shellcheck disable=SC2016
    local feed=(sh -c ': >ready; echo labelled 100 >food; until grep -aq 0 ready; do sleep 0.01; done')
    exits 0 perfattach profile "${faults[@]}" --stack-bytes 512 -p $worker "${feed[@]}"
    matches err '^ +Total +Label$'
    matches err '^ +[0-9.]+% +endpoint=/search$'
    exits 0 perfattach profile "${faults[@]}" --no-labels -p $worker "${feed[@]}"
    lacks err 'Total +Label'
    kill $worker
}

test_stdout_holds_only_the_profile() {
    needs counting
    local output
    for output in - /dev/stdout; do
        exits 3 perfattach profile "${faults[@]}" -f json -o $output sh -c 'echo hello; exit 3'
        stacks out 'length > 0'
        has_line err hello
    done
    exits 0 perfattach profile -o a.json echo hello
    has_line out hello
}

test_descendants() {
    needs counting
    local twice='cli_workload 100; cli_workload 100; true'
    exits 0 perfattach profile "${faults[@]}" -f json sh -c "$twice"
    stacks out "$worker_faults == 200"
    exits 0 perfattach profile "${faults[@]}" -f json -i sh -c "$twice"
    stacks out "length > 0 and $worker_faults == 0"
}

test_stack_flags() {
    needs root
    local run=(perfattach profile -F 999 -f json)
    local copy=(dd if=/dev/zero of=/dev/null bs=1M count=3000 status=none)
    exits 0 "${run[@]}" -U --no-threads "${copy[@]}"
    stacks out 'any(.userStack != []) and all(.kernelStack == [] and .tid == 0)'
    exits 0 "${run[@]}" -K "${copy[@]}"
    stacks out 'any(.kernelStack != []) and all(.userStack == [] and .tid > 0)'
    exits 0 "${run[@]}" --no-user-names "${copy[@]}"
    stacks out 'map(.userStack[]) | length > 0 and all(test("\\+0x[0-9a-f]+$"))'
    exits 0 "${run[@]}" --frame-pointers --memory 1.5MiB "${copy[@]}"
    matches err 'no stack copy'
}

test_cpus_only_narrow_a_command() {
    needs counting
    local cpu
    cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    exits 0 perfattach profile "${faults[@]}" -f json -C "$cpu" taskset -c "$cpu" cli_workload 100
    stacks out "$worker_faults == 100 and (map(.pid) | unique | length) == 1"
}

test_sources_and_cut_stacks() {
    needs root
    local source
    for source in bpf ring; do
        exits 0 perfattach profile "${faults[@]}" --source $source --stack-bytes 64 -f folded \
            cli_workload 100
        matches err "\($source source, .* stack copy\)"
        matches err 'the stack is cut in [0-9]+ samples \([0-9.]+%\): .*--stack-bytes'
        matches out '^cli_workload;\[truncated\];'
    done
}

test_unprivileged() {
    needs unprivileged
    exits 0 as_nobody profile "${faults[@]}" -f json true
    matches err 'ring source'
    stacks out 'any(.comm == "true")'
    exits 1 as_nobody profile --source bpf true
}

test_text_stays_text() {
    needs counting
    local name=$'a;<b>\n"\e[1m\xff' format
    cp "$BIN/cli_workload" "$name"
    for format in json folded svg txt; do
        exits 0 perfattach profile "${faults[@]}" --no-user-names -o a.$format "./$name" 100
        iconv -f UTF-8 -t UTF-8 a.$format >/dev/null
        lacks a.$format $'\e'
    done
    stacks a.json 'last | .comm == "a;<b>?\"?[1m?" and (.userStack[0] | startswith("a;<b>"))'
    matches a.folded '^a:<b>\?"\?\[1m\?;.*;a:<b>[^;]* 100$'
    lacks a.svg '<b>'
}

test_process() {
    needs counting
    start_worker
    exits 0 perfattach profile "${faults[@]}" -f json -p "$worker" "${feed[@]}"
    stacks out "$worker_faults == 200 and all(.pid == $worker)"
}

test_cgroup() {
    needs root cgroups
    start_worker
    # shellcheck disable=SC2154 # The harness makes it.
    echo "$worker" >"$cgroup/cgroup.procs"
    exits 0 perfattach profile "${faults[@]}" -f json -G "$cgroup" "${feed[@]}"
    stacks out "$worker_faults == 200 and all(.cgroup | endswith(\"${cgroup##*/}\"))"
}

test_mount_namespace() {
    needs root mounts
    start_worker unshare --mount
    local link=/proc/$worker/ns/mnt id
    id=$(stat -Lc %i "$link")
    exits 0 perfattach profile "${faults[@]}" -f json --mntns "$link" \
        --mntns "$(readlink "$link"), $id" "${feed[@]}"
    stacks out "$worker_faults == 200 and all(.mountNamespace == $id)"
}

# The agent runs in a pid namespace below one that stands for the host.
test_procfs_of_the_host() {
    needs root mounts
    mkdir host
    local nest=(unshare --pid --fork --mount-proc)
    local agent="mount --bind /proc host && ${nest[*]} perfattach profile --procfs host -f json"
    exits 0 "${nest[@]}" sh -c "$agent ${faults[*]} cli_workload 100; exit"
    stacks out 'last | .comm == "cli_workload" and .count == 100'

    # With no command, the run lasts as long as the process.
    exits 0 "${nest[@]}" sh -c "timeout 3 sh -c 'while :; do :; done' & $agent -F 999 -p \$!; exit"
    stacks out 'any(.comm == "sh")'
    refuses 1 'not a procfs' profile --procfs /dev true
}

test_signals_and_durations_still_write() {
    needs counting
    env --default-signal perfattach profile "${faults[@]}" -o a.json \
        sh -c 'cli_workload 100; touch ready; exec sleep 100' 2>err &
    await test -e ready
    kill -INT $!
    job_exits 130 $!
    stacks a.json "$worker_faults == 100"
    exits 0 perfattach profile -d 100ms -f json sleep 100
    stacks out 'type == "array"'
}

test_terminal() {
    needs counting
    local terminal=(env SHELL=/bin/sh TERM=xterm script -qec)
    { await grep -q 'profiling: [0-9]* s, [0-9]* sample' out && printf '\3' &&
        await grep -q 'stack copy' out; } |
        exits 130 "${terminal[@]}" \
            "exec env --default-signal perfattach profile ${faults[*]} -o a.json sleep 100" /dev/null
    stacks a.json 'length > 0'
    exits 2 "${terminal[@]}" 'perfattach profile -f pprof touch ran' /dev/null
    matches out 'pprof is binary'
    [[ ! -e ran ]] || fail 'the command ran with nowhere to write'
}

test_bad_output() {
    needs counting
    refuses 1 'cannot write to "missing/a.svg": No such file' profile -o missing/a.svg touch ran
    [[ ! -e ran ]] || fail 'the command ran with nowhere to write'
    refuses 1 'No space left' profile -f svg -o /dev/full true
    echo precious >old.svg
    refuses 127 'command not found' profile -o old.svg no-such-command
    refuses 1 '2147483647' profile -o old.svg -p 2147483647
    has_line old.svg precious
    refuses 127 'command not found' profile -o new.svg no-such-command
    [[ ! -e new.svg ]] || fail 'an empty file was left'
}

test_healthy_run_prints_no_warning() {
    needs root
    local source
    for source in bpf ring; do
        exits 0 perfattach profile --source $source -o a.pprof -d 1 sh -c 'while :; do :; done'
        lacks err 'cut|lost|lack|raise'
        exits 0 perfattach profile --source $source -o a.pprof -d 1 sh -c 'while :; do /bin/true; done'
        lacks err 'cut|raise'
    done
}

test_kernel_addresses_on_request() {
    needs root
    local reading=(dd if=/dev/zero of=/dev/null bs=1M count=1 status=none)
    exits 0 perfattach profile "${faults[@]}" -K -o hidden.pprof "${reading[@]}"
    exits 0 perfattach profile "${faults[@]}" -K --kernel-addresses -o shown.pprof "${reading[@]}"
    # In protobuf, a number with its top bits set ends so.
    gzip -d <shown.pprof | od -An -v -tx1 | tr -d '\n' >shown
    gzip -d <hidden.pprof | od -An -v -tx1 | tr -d '\n' >hidden
    matches shown 'ff ff 01'
    lacks hidden 'ff ff 01'
}

slow_service=${SOURCE:?}/docs/examples/slow_service.c

test_wall_clock_time_leads_to_the_lock_and_its_holder() {
    needs counting
    cc -O2 -pthread "$slow_service" -o slow_service
    ./slow_service &
    await eval "((\$(grep -l pause /proc/$!/task/*/wchan | wc -l) == 8))"
    await grep -q futex /proc/$!/wchan
    local source
    for source in auto ring; do
        exits 0 perfattach profile --wall --source $source -p $! -d 0.4
        matches out '^ +[0-9.]+% +[0-9.]+ s +[1-4] +futex +update_table < serve_requests$'
        matches out '^ +[0-9.]+% +[0-9.]+ s +[1-4] +sleep +write_audit_log < update_table$'
        matches out '^ +[0-9.]+% +[0-9.]+ s +blocked$'
        matches out '^9 threads were idle'
        matches out '^ +[0-9.]+ s +8 +signal +wait_for_work '
    done
    exits 0 perfattach profile --states ' Blocked,' --no-idle-threads -p $! -d 0.1 -o wall.json
    stacks wall.json 'all(.state == "blocked" and (.idleThread | not)) and (map(.tid) | unique | length | IN(1, 2, 3, 4))'
    refuses 2 '--states takes .*"asleep"' profile --states asleep true
    refuses 2 'cannot be limited to some CPUs' profile --wall -C 0 true
}

test_wall_clock_time_says_what_each_wait_is_in() {
    needs counting
    exits 0 perfattach profile --wall -- sh -c 'sleep 0.3 | cat'
    matches err ' 1 +sleep '
    matches err ' 1 +pipe '
    matches err ' 1 +child '
}

test_a_commands_parked_pool_is_idle() {
    needs counting
    cc -O2 -pthread -DSECONDS=2 "$slow_service" -o slow_service
    exits 0 perfattach profile --wall -o wall.json -- ./slow_service
    stacks wall.json 'map(select(.idleThread)) | (map(.tid) | unique | length) > 4
        and all(.userStack | index("serve_requests") | not)'
}

test_a_wait_for_a_socket_is_named() {
    needs counting
    cat >program.c <<'END'
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>
int main(void) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 300000}, sizeof(struct timeval));
    return read(ends[0], ends, 1) >= 0;
}
END
    cc program.c -o program
    exits 0 perfattach profile --wall -- ./program
    matches err ' 1 +socket +main < '
}
