# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Help, and mistakes on the command line.

test_help_and_version() {
    exits 0 perfattach --version
    has_line out "perfattach $VERSION"
    exits 2 perfattach
    local name
    for name in stat profile top report diff stream attach symbolize list doctor; do
        exits 0 perfattach --help
        matches out "^  $name "
        exits 0 perfattach $name --help
        matches out "^Usage: perfattach $name"
        perfattach help $name | cmp - out
    done
    perfattach help | cmp - <(perfattach --help)
    perfattach help record | cmp - <(perfattach profile --help)
    refuses 2 "did you mean 'report'" help reprot
}

test_bad_flags() {
    refuses 2 'stats' stats
    refuses 2 '--evnt' stat --evnt cycles true
    refuses 2 '--event' stat -e -- true
    refuses 2 'excludes' stat -a -p 1
    refuses 2 'excludes' stat -G / -p 1
    refuses 2 'excludes' attach x.o -F 1 -c 1
    refuses 2 '--pid' stat -p 1 -p 2
    refuses 2 'OBJECT' attach
    refuses 2 'extra' doctor extra
}

test_bad_numbers() {
    local text
    for text in 0 -1 1,2 1.5 abc 0x10 99999999999 99999999999999999999999 ''; do
        refuses 2 "--pid takes one whole number.*\"$text\"" profile -p "$text"
    done
    for text in 0 -1 nan inf 1e99 5x 1,5 ls ''; do
        refuses 2 "--duration takes a time.*\"$text\"" stat -d "$text" true
    done
    refuses 2 '--interval-print takes a time.*milliseconds' stat -I 0.5 true
    refuses 2 '--freq' attach x.o -F 0
}

test_bad_events_and_targets() {
    refuses 2 "did you mean 'cycles'" stat -e cylces true
    refuses 2 '' stat -e '{cycles' true
    refuses 2 '' stat -e '' true
    refuses 2 'CPU' stat -C 1-0 true
    refuses 2 'CPU' stat -C 8000 true
    refuses 1 '2147483647' stat -p 2147483647
}

# completions LINE: what the shell offers at the end of the line, as words.
completions() (
    # shellcheck source=../../src/cli/completion.bash
    source "$SOURCE/src/cli/completion.bash"
    COMP_LINE=$1 COMP_POINT=${#1}
    read -ra COMP_WORDS <<<"$1"
    [[ $1 != *" " ]] || COMP_WORDS+=("")
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _perfattach perfattach "${COMP_WORDS[-1]##*:}"
    echo "${COMPREPLY[*]}"
)

completes() {
    [[ $(completions "perfattach $1") == "$2" ]] ||
        fail "'$1' completes to '$(completions "perfattach $1")', not '$2'"
}

test_completion() {
    needs counting
    completes 'pr' profile
    completes 're' 'report record'
    completes 'help di' diff
    completes 'record --wa' --wall
    completes 'report --by l' 'line library label:'
    completes 'stat -M ipc,cpus' ipc,cpus-utilised
    completes 'stat --each' --each-cgroup
    completes 'profile --each' ''
    completes 'profile -f sv' svg
    completes 'stat -e faults,task-c' faults,task-clock
    completes 'stat -e faults:u,task-c' u,task-clock
    completes 'stat -- perfatta' perfattach
    completes 'stat -- ls -' ''
    completes 'list tr' tracepoint
}

test_every_flag_is_in_the_manuals() {
    local name flag flags
    for name in stat profile top report diff stream attach symbolize list doctor; do
        flags=$(completions "perfattach $name -")
        [[ $flags == *--help* ]] || fail "$name has no flags"
        for flag in ${flags/-h --help/}; do
            matches "$SOURCE/docs/perfattach.1" "${flag//-/\\\\-}\\b"
            matches <(cat "$SOURCE"/docs/{command,stat,reports}.md) "$flag\\b"
        done
    done
}

test_flags_that_would_mislead() {
    cp /bin/true program
    refuses 2 '--output= has no value' stat -d 0.01 --output= ./program
    cmp /bin/true program
    refuses 2 'excludes' stat -G / -i -d 0.01
    refuses 2 'requires --all-cpus' profile --idle true
}

test_closed_streams_spoil_no_file() {
    needs counting
    perfattach profile -e faults -c 1 -o first.json true 2>&-
    perfattach profile -e faults -c 1 -o second.json true >&- 2>err
    jq -en '[inputs] | length == 2' first.json second.json
}

test_a_redirected_stdout_is_not_emptied() {
    needs counting
    echo before >out
    perfattach stat -e faults -o /dev/stdout echo during >>out
    matches <(xargs <out) '^before during .*page-faults'
}

test_a_full_pipe_that_does_not_block_is_waited_for() {
    perfattach list --json >whole
    # 1031 is F_SETPIPE_SZ.
    perl -MFcntl -e 'fcntl STDOUT, 1031, 4096; fcntl STDOUT, F_SETFL, O_NONBLOCK; exec @ARGV' \
        perfattach list --json | { sleep 0.5 && cat >out; }
    (($(wc -c <whole) > 4096)) && cmp whole out
}
