#!/bin/bash
# SPDX-License-Identifier: MIT
# The rig must not pass a guest that went wrong. Each case is a console log and its verdicts.
set -euo pipefail

# expect VERDICTS LINE...: the job is the one program p.
expect() {
    local verdicts
    verdicts=$(awk -f "$(dirname "$0")/results.awk" <(echo "'run' 'p' 360 '/' 'test_p'") \
        <(printf '%s\r\n' "${@:2}") | awk '/^[a-z]/ { print $1 }' | xargs)
    if [[ $verdicts != "$1" ]]; then
        printf '%s\n' "expected '$1' but got '$verdicts' for:" "${@:2}"
        exit 1
    fi
}

begin='@@ begin p' run='[ RUN      ] t' ok='[       OK ] t' sum='[==========] 1 test(s) run.'
failed='[  FAILED  ] t' skipped='[  SKIPPED ] t'

expect passed "$begin" "$run" "$ok" "$sum" '@@ end p 0 1' '@@ done'
expect skipped "$begin" "$run" "$skipped" "$sum" "$skipped" '@@ end p 0 1' '@@ done'
expect failed "$begin" "$run" "$failed" "$sum" "$failed" '@@ end p 1 1' '@@ done'
expect 'failed failed' "$begin" "$run" "$failed" "$run" '[  ERROR   ] t' "$sum" '@@ end p 2 1' '@@ done'

# A program that does not use cmocka is one test.
expect passed "$begin" 'no newline@@ end p 0 1' '@@ done'
expect skipped "$begin" '@@ end p 77 1' '@@ done'
expect failed "$begin" '@@ end p 127 0' '@@ done'

# An exit within a test, between tests, and a crash after the last.
expect failed "$begin" "$run" '@@ end p 0 1' '@@ done'
expect 'passed failed' "$begin" "$run" "$ok" '@@ end p 0 1' '@@ done'
expect 'passed failed' "$begin" "$run" "$ok" "$sum" '@@ end p 139 1' '@@ done'

# The guest hangs, loses a program, never boots, or has a kernel fault.
expect failed "$begin" "$run"
expect failed '@@ done'
expect 'failed failed' ''
expect 'passed failed' "$begin" '@@ end p 0 1' '@@ done' '[    3.5] Oops: 0002 [#1] SMP'
awk -f "$(dirname "$0")/results.awk" /dev/null <(printf '%s\n' '[ 3.5] Oops: 0002 [#1] SMP' \
    '[ 3.6] pc : first+0x1c/0x80' '[ 3.6]  second+0x4/0x20') | grep -qx '    first+0x1c second+0x4'
