#!/bin/bash
# SPDX-License-Identifier: MIT
# harness.sh SUITE NAME: runs test_NAME of SUITE.sh in an empty folder. CTest sets BIN and OBJECTS.
set -euo pipefail
export LC_ALL=C PATH=$BIN:$PATH
here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
cgroup=

clean_up() {
    local job
    for job in $(jobs -p); do
        kill -KILL "$job" 2>/dev/null || true
    done
    wait
    [[ -z $cgroup ]] || find "$cgroup" -depth -type d -delete
    rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*"
    tail -n 60 out err counts 2>/dev/null
    exit 1
}

# needs FEATURE...: skips the test, or fails it if PERFATTACH_TEST_REQUIRE lists the feature.
needs() {
    local feature
    for feature; do
        "has_${feature//-/_}" && continue
        [[ ,${PERFATTACH_TEST_REQUIRE-}, != *,$feature,* ]] || fail "$feature is required"
        echo "skipped: needs $feature"
        exit 77
    done
}
paranoid=$(</proc/sys/kernel/perf_event_paranoid)
has_root() { ((EUID == 0)) && setpriv --dump --dump | grep -q '^Effective.*sys_admin'; }
has_counting() { has_root || ((paranoid <= 2)); }
has_unprivileged() { has_root && ((paranoid == 2)); }
has_pmu() { compgen -G '/sys/bus/event_source/devices/@(cpu|cpu_core|armv*)' >/dev/null; }
has_no_pmu() { ! has_pmu; }
has_first_pid_namespace() { [[ $(readlink /proc/self/ns/pid) == "pid:[4026531836]" ]]; }
has_go() { command -v worker_labels >/dev/null; }
has_mounts() { unshare --mount true 2>/dev/null; }
has_perf() { perf stat -e page-faults xz --version &>/dev/null; }
has_setuid() { ! findmnt -no OPTIONS -T . | grep -q nosuid && grep -q 'NoNewPrivs:.0' /proc/$$/status; }
# Makes $cgroup.
has_cgroups() {
    local mount
    mount=$(findmnt -fnt cgroup2 -o TARGET) && cgroup=$(mktemp -d "$mount/perfattach-XXXXXX")
}
shopt -s extglob

# exits STATUS COMMAND...: leaves the command's stdout in `out`, and its stderr in `err`.
exits() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    ((status == $1)) || fail "${*:2} gave status $status, not $1"
}

# job_exits STATUS PID
job_exits() {
    local status=0
    wait "$2" || status=$?
    ((status == $1)) || fail "the job gave status $status, not $1"
}

matches() { grep -qE -- "$2" "$1" || fail "$1 has no line like /$2/"; }
lacks() { ! grep -qE -- "$2" "$1" || fail "$1 has a line like /$2/"; }
has_line() { grep -qxF -- "$2" "$1" || fail "$1 has no line '$2'"; }
is_empty() { [[ ! -s $1 ]] || fail "$1 is not empty"; }
between() { (($1 >= $2 && $1 <= $3)) || fail "$1 is not from $2 to $3"; }

# rows FILE FILTER: FILE is one JSON object per line, and FILTER is true of the array of them.
rows() {
    jq -Rn '[inputs | fromjson]' "$1" | jq -e "$2" >/dev/null || fail "not true of $1: $2"
}

# refuses STATUS PATTERN ARGUMENT...: perfattach says only what is wrong.
refuses() {
    exits "$1" perfattach "${@:3}"
    matches err "^perfattach: .*$2"
    is_empty out
}

# Waits for a command to succeed; the test's time limit is the bound.
await() { until "$@" 2>/dev/null; do sleep 0.01; done; }

online_cpus() { lscpu --online --parse=CPU | grep -v '^#'; }

# Runs perfattach as a user who may not be able to reach the build folder.
as_nobody() {
    chmod 777 .
    cp -un "$BIN/perfattach" "$BIN"/../lib/libperfattach.so.0 .
    LD_LIBRARY_PATH=$PWD setpriv --reuid=65534 --regid=65534 --clear-groups ./perfattach "$@"
}

with_tracefs() {
    unshare --mount sh -c 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"' sh "$@"
}

# shellcheck source=/dev/null
source "$here/$1.sh"
"test_$2"
