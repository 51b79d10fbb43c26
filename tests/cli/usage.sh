# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Help, and mistakes on the command line.

test_help_and_version() {
    exits 0 perfattach --version
    has_line out "perfattach $VERSION"
    exits 2 perfattach
    local name
    for name in stat profile attach list doctor; do
        exits 0 perfattach --help
        matches out "^  $name "
        exits 0 perfattach $name --help
        matches out "^Usage: perfattach $name"
    done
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
        refuses 2 "--pid takes one whole number.*\"$text\"" stat -p "$text"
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
