# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# The manual's commands, run as they are written.

# block PAGE WORD: prints the page's shell block that has the word.
block() {
    awk -v RS='```' -v word="$2" '/^sh\n/ && index($0, word) { print substr($0, 4) }' "$SOURCE/docs/$1" |
        grep .
}

# Runs each line of its input. What a line leaves to the reader is ours, and it ends soon.
run_examples() {
    local line count=0
    ln -s "$OBJECTS/cli_sampler.bpf.o" sampler.bpf.o
    ln -s "$OBJECTS/cli_tracer.bpf.o" tracer.bpf.o
    sh -c 'while :; do :; done' &
    # shellcheck disable=SC2016
    while read -r line; do
        [[ $line == *' -'[d-]' '* ]] || line+=' -d 1'
        line=$(sed -E 's/1234|"[$][(]pidof [^)]*[)]"/'$!'/; s/-d [0-9]+/-d 0.05/
            s|system.slice[^ ]*|'"${cgroup:?}|" <<<"$line")
        # Hardware events have tests of their own, in guests.
        has_pmu || line=$(sed "s/ipc,topdown/cpus-utilised/; s/'{cycles,instructions}' /'{cpu-clock,faults}' /" <<<"$line")
        rm -f big.tar.xz && seq 1000 >big.tar
        exits 0 with_tracefs bash -c "$line" </dev/null
        ((++count))
    done
    ((count >= 4)) || fail "found only $count examples"
}

test_command_page() {
    needs root cgroups mounts
    run_examples < <(sed -n 's/^[$] //p' "$SOURCE"/docs/{stat,command}.md)
    exits 0 bash -c "$(block command.md doctor)"
    has_line out true
}

test_manual_page() {
    needs root cgroups mounts
    run_examples < <(sed -n '/^.SH EXAMPLES/,/^.EE/{/^perfattach/s/\\//gp}' "$SOURCE/docs/perfattach.1")
}

test_help() {
    needs root cgroups mounts
    run_examples < <(for subcommand in stat profile stream attach; do
        perfattach $subcommand --help | grep '^  perfattach'
    done)
}

test_seccomp_profile() {
    ln -s "$SOURCE/docs" .
    echo '{"syscalls": [{"names": ["read"], "action": "SCMP_ACT_ALLOW"},
        {"names": ["bpf"], "action": "SCMP_ACT_ERRNO"},
        {"names": ["mount", "perf_event_open"], "action": "SCMP_ACT_ERRNO"}]}' >default.json
    exits 0 bash -c "$(block privileges.md seccomp.json)"
    jq -e '[.syscalls[] | [.action[9:]] + .names]
        == [["ALLOW", "read"], ["ERRNO", "mount"], ["ALLOW", "perf_event_open", "bpf"]]' perfattach.json
}
