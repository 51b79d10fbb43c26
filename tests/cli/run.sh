# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Starting a command, ending a run, and where the results go.

test_exit_status() {
    needs counting
    exits 42 perfattach stat -- sh -c 'exit 42'
    matches err page-faults
    exits 137 perfattach stat -- sh -c 'kill -KILL $$'
    matches err 'ended by signal 9'
    exits 42 env --ignore-signal=CHLD perfattach stat -- sh -c 'exit 42'
    refuses 127 '"no-such-command": command not found' stat no-such-command
    touch plain
    refuses 126 'Permission denied' stat ./plain
}

test_words_reach_the_command() {
    needs counting
    local words=('[a,b]' '' '{}' -e --help -- list '%%' ++) marker
    for marker in -- -eminor-faults; do
        exits 0 perfattach stat "$marker" printf '<%s>' "${words[@]}"
        has_line out "$(printf '<%s>' "${words[@]}")"
    done
}

test_command_inherits_nothing_of_ours() {
    needs counting
    local look='grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -Sn; ls /proc/self/fd; cat'
    ulimit -Sn 40
    sh -c "$look" <<<input >expected
    # These need more descriptors than the soft limit allows.
    exits 0 perfattach stat -o counts -e "$(printf 'faults,%.0s' {1..60})faults" -j \
        sh -c "$look" <<<input
    diff expected out
    rows counts 'length == 61 and all(.value > 0)'
}

test_signals_still_print() {
    needs counting
    local signal
    for signal in INT TERM HUP; do
        rm -f ready
        env --default-signal perfattach stat sh -c 'touch ready; exec sleep 100' 2>err &
        await test -e ready
        kill "-$signal" $!
        job_exits $((128 + $(kill -l $signal))) $!
        matches err page-faults
    done
}

test_interrupting_a_background_job() {
    needs counting
    perfattach stat sh -c 'touch ready; exec sleep 100' 2>err &
    await test -e ready
    kill -INT $!
    job_exits 143 $!
    matches err page-faults

    perfattach stat -p $$ -I 10 >out &
    await test -s out
    kill -INT $!
    job_exits 0 $!
    matches out 's elapsed'
}

test_ctrl_c_on_a_terminal() {
    needs counting
    { await test -e ready && printf '\3' && await grep -q elapsed out; } |
        exits 130 env SHELL=/bin/sh script -qec \
            "exec env --default-signal perfattach stat sh -c 'touch ready; exec sleep 100'" /dev/null
    matches out page-faults
}

test_command_that_outlives_a_signal() {
    needs counting
    mkfifo leave
    perfattach stat sh -c 'trap "" TERM; touch ready; read -r line; exit 5' <>leave 2>err &
    await test -e ready
    kill -TERM $!
    await grep -q elapsed err
    echo >leave
    job_exits 5 $!
}

test_nohup() {
    needs counting
    # shellcheck disable=SC2016
    exits 0 nohup perfattach stat sh -c 'kill -HUP $PPID; sleep 0.2'
}

test_duration_ends_the_command() {
    needs counting
    exits 0 perfattach stat -d 200ms sleep 100
    matches err '^ (0\.[2-9]|[1-9])[0-9.]* s elapsed'
    exits 3 perfattach stat -d 100 sh -c 'exit 3'
}

test_output() {
    needs counting
    exits 0 perfattach stat -e faults -j echo hello
    has_line out hello
    rows err 'length == 1'
    exits 0 perfattach stat -e faults -j -o - true
    rows out 'length == 1'
    seq 1000 >counts
    exits 0 perfattach stat -e faults -j -o counts true
    rows counts 'length == 1'
    is_empty err
}

test_bad_output() {
    needs counting
    refuses 1 'cannot write to "missing/counts": No such file' stat -o missing/counts touch ran
    refuses 1 'Is a directory' stat -o . touch ran
    [[ ! -e ran ]] || fail 'the command ran with nowhere to write'
    refuses 1 'No space left' stat -o /dev/full true
    exits 141 bash -o pipefail -c "perfattach stat -p $$ -I 10 | head -n 1"
    is_empty err
}

test_failure_leaves_the_output_alone() {
    echo precious >old
    refuses 2 page-faults stat -o old -e page-fautls true
    has_line old precious
    refuses 2 page-faults stat -o new -e page-fautls true
    [[ ! -e new ]] || fail 'an empty file was left'
}

# on_a_full_disk COMMAND: runs it in a folder with no room, and copies that folder to `after`.
on_a_full_disk() {
    mkdir -p disk
    exits 1 unshare --mount bash -c "mount -t tmpfs -o size=16k none disk && cd disk &&
        echo precious | tee old >linked && ln linked twin && ! cat /dev/zero &>filler &&
        { $1; status=\$?; cp -r . ../after; exit \$status; }"
}

test_full_disk_leaves_the_output_alone() {
    needs counting mounts
    local name
    for name in old linked; do
        on_a_full_disk "perfattach profile -f svg -o $name true"
        matches err 'No space left'
        [[ $(<after/$name) == precious ]] || fail "$name has changed"
        [[ $(find after -type f | wc -l) == 4 ]] || fail 'a draft was left'
    done
}

test_output_keeps_its_mode_and_links() {
    needs counting
    echo old | tee plain >linked
    chmod 640 plain
    ln linked twin
    ln -s plain symlink
    exits 0 perfattach stat -e faults -j -o symlink true
    exits 0 perfattach stat -e faults -j -o linked true
    rows plain 'length == 1'
    rows twin 'length == 1'
    [[ -L symlink && $(stat -c %a plain) == 640 ]] || fail 'the link or the mode is gone'
}

test_command_as_init_of_a_pid_namespace() {
    needs root
    # The search for leaks needs a new task, and none can be made once init has gone.
    ASAN_OPTIONS=detect_leaks=0 exits 0 unshare --pid perfattach stat -e faults -j true
    rows err '.[0].value > 0'
}
