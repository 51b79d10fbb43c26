/* SPDX-License-Identifier: MIT */
/* The machine and this process, as seen without the library. */
#ifndef TESTS_SUPPORT_MACHINE_H
#define TESTS_SUPPORT_MACHINE_H

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

#define ONLINE_PATH "/sys/devices/system/cpu/online"
#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define PMUS_PATH "/sys/bus/event_source/devices"
#define TRACEFS_PATH "/sys/kernel/tracing"

/* Notes the affinity. Root also enters a mount namespace of its own, and mounts tracefs there. */
void prepare_machine(void);
bool has_private_mounts(void);

/* Gives the start of a file, until the next call; "" if it cannot be read. */
const char *read_file(const char *path);
long read_number(const char *path);
void write_file(const char *path, const char *content);

int count_entries(const char *path);
int count_fds(void);
int count_threads(void);
/* Mappings of perf events and BPF maps. */
int count_kernel_mappings(void);

const char *own_executable(void);

int online_cpu_count(void);
/* The CPUs that this program was allowed at its start, by ascending index. */
int usable_cpu_count(void);
int usable_cpu(int index);
void unpin(void);

/* The first mount of this type, with the option if that is not NULL; or NULL. */
const char *find_mount(const char *type, const char *option);
/* Where the hierarchy that has the perf_event controller is mounted, or NULL. */
const char *cgroup_mount(void);
/* A cgroup folder's path below the mount. */
const char *cgroup_path(const char *folder);

/* What the calls below make lasts until the test ends. They skip it where they cannot work. */

/* Makes a cgroup below the parent, or below the mount for NULL, and gives its folder. */
const char *make_cgroup(const char *parent);
const char *make_named_cgroup(const char *parent, const char *name);
void move_to_cgroup(const char *cgroup, pid_t pid);
/* Makes a cgroup whose tasks get `quota` microseconds of CPU time in each `period`. */
const char *make_cgroup_with_quota(int quota, int period);

/* An empty folder on a file system that honours the setuid bit. */
const char *make_scratch_folder(void);

/* Takes a POSIX lock, and gives the descriptor. Closing any other of that file would drop it. */
int lock_file(const char *path);
bool is_locked(int file);

/* These change only what this program sees. */
void cover_folder(const char *path);
void cover_file(const char *path, const char *content);

#endif
