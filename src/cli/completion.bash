# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Completion for perfattach. It asks the command for its flags and events.

# _perfattach_offer WORD: completes from the lines of stdin. They are text, and are never expanded.
_perfattach_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

_perfattach_subcommands() {
    "$1" --help 2>/dev/null | sed -n '/^Subcommands:/,$s/^  \([a-z]*\) .*/\1/p'
    echo record
}

# _perfattach_events COMMAND [KIND]
# Bash splits words at colons, so only the part after the last one is replaced.
_perfattach_events() {
    local typed=${COMP_LINE:0:COMP_POINT} event i
    typed=${typed##*[[:space:]\'\"]}
    event=${typed##*[,\{]}
    _perfattach_offer "$event" < <("$1" list --json "${@:2}" 2>/dev/null |
        sed -n '/"reason":/d; s/^{"event":"\([^"]*\)".*/\1/p')
    for i in "${!COMPREPLY[@]}"; do
        COMPREPLY[i]=${typed%"$event"}${COMPREPLY[i]}
        [[ $typed != *:* ]] || COMPREPLY[i]=${COMPREPLY[i]#"${typed%:*}:"}
    done
}

_perfattach() {
    local command=$1 word=$2 subcommand=${COMP_WORDS[1]} before=${COMP_LINE:0:COMP_POINT} flag
    COMPREPLY=()
    flag=${before% *}
    flag=${flag##* }
    if ((COMP_CWORD == 1)); then
        _perfattach_offer "$word" < <(_perfattach_subcommands "$command" && printf '%s\n' --help --version)
    elif [[ $subcommand == help ]]; then
        _perfattach_offer "$word" < <(_perfattach_subcommands "$command")
    elif [[ $flag == -- ]]; then
        _perfattach_offer "$word" < <(compgen -c)
    elif [[ $before == *" -- "* ]]; then
        return
    elif [[ $subcommand != symbolize && ($flag == -e || $flag == --event) ]]; then
        _perfattach_events "$command"
    elif [[ $flag == -M || $flag == --metrics ]]; then
        _perfattach_events "$command" metric
    elif [[ $flag == --by ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' function line kind library process thread cgroup label:)
    elif [[ $flag == --call-graph && $subcommand != stream ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' dwarf fp)
    elif [[ $flag == -t || $flag == --tid ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' /proc/[0-9]*/task/* | sed 's|.*/||')
    elif [[ $flag == -f || $flag == --format ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' pprof otlp folded annotated json svg speedscope table)
    elif [[ $flag == --states ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' running runnable blocked)
    elif [[ $flag == --source ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' auto bpf ring)
    elif [[ $flag == -p || $flag == --pid ]]; then
        _perfattach_offer "$word" < <(cd /proc && printf '%s\n' [0-9]*)
    elif [[ $word == -* ]]; then
        _perfattach_offer "$word" < <("$command" "$subcommand" --help 2>/dev/null |
            sed -n 's/^  \(-[^ ]*\).*/\1/p' | tr , '\n')
    elif [[ $subcommand == list ]]; then
        _perfattach_offer "$word" < <(printf '%s\n' hardware cache software preset pmu tracepoint vendor metric)
    fi
}

complete -o default -F _perfattach perfattach
