#!/bin/busybox sh
# SPDX-License-Identifier: MIT
# shellcheck shell=dash
# A guest's first process: it sets up the machine, runs /job and powers off.
# Its "@@" lines are for results.awk. If it fails, the kernel panics and the guest stops.
set -e
/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp PERFATTACH_TEST_GUEST=1

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
if [ "${cgroups:-}" ]; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for controller in pids perf_event; do
        mkdir /sys/fs/cgroup/$controller
        mount -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
    done
    if [ "$cgroups" = hybrid ]; then
        mkdir /sys/fs/cgroup/unified
        mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
    fi
else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # New cgroups get the implicit perf_event controller only after a first write here, as by systemd.
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
fi
mount -t tracefs tracefs /sys/kernel/tracing
# The build may be below /tmp, where a plain mount would hide it.
mount -t tmpfs tmpfs /mnt
cp -a /tmp/. /mnt
mount -o move /mnt /tmp
chmod 1777 /tmp
ip link set lo up
printf 'root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n' >/etc/passwd

# Undoes what a failed test may have left, so that one failure stays one.
reset_machine() {
    local online
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    for online in /sys/devices/system/cpu/cpu*/online; do
        [ ! -f "$online" ] || [ "$(cat "$online")" = 1 ] || echo 1 >"$online"
    done
}

# run NAME SECONDS FOLDER [VARIABLE=VALUE...] COMMAND...; 0 seconds is no limit.
run() {
    local name="$1" seconds="$2" folder="$3" start status=0
    shift 3
    set -- env "$@"
    [ "$seconds" = 0 ] || set -- timeout -s KILL "$seconds" "$@"
    mkdir -p "$folder"
    start=$(date +%s)
    echo "@@ begin $name"
    (cd "$folder" && exec "$@") </dev/null || status=$?
    echo "@@ end $name $status $(($(date +%s) - start))"
    reset_machine
}

reset_machine
echo "@@ kernel $(uname -rv)"
# shellcheck source=/dev/null
. /job
echo "@@ done"
poweroff -f
