/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Opening, starting, stopping and closing a set of events.
 */
#ifndef PERFATTACH_SET_H
#define PERFATTACH_SET_H

#include <perfattach/error.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-set Event sets
 * @brief Groups of perf events, opened on every CPU or thread of a scope.
 * @{
 */

/** An open set of events. */
struct perf_set;

/** The kernel's description of an event, from `<linux/perf_event.h>`. */
struct perf_event_attr;

/** The most events in a set, after presets and wildcards are expanded. */
#define PERF_SET_MAX_EVENTS 1024

/** The longest event string, in bytes. */
#define PERF_SET_MAX_EVENTS_LENGTH 65536

/** The ten generic hardware events, best effort, with cycles and instructions in one group. */
#define PERF_SET_PRESET_HARDWARE "@hardware"

/** Loads and load misses of the L1 caches, the last-level cache and the TLBs, best effort. */
#define PERF_SET_PRESET_CACHE "@cache"

/** CPU time, context switches, migrations and faults, best effort, in one group. */
#define PERF_SET_PRESET_SOFTWARE "@software"

/** What a set counts. */
enum perf_set_scope {
    PERF_SET_SCOPE_SYSTEM = 0,  /**< Everything that runs. */
    PERF_SET_SCOPE_THREAD = 1,  /**< The thread `pid`. */
    PERF_SET_SCOPE_PROCESS = 2, /**< The present and future threads of `pid`, each once. */
    PERF_SET_SCOPE_CGROUP = 3   /**< The tasks of `cgroup` and of the cgroups below it. */
};

/** Bits of perf_set_opts::flags. */
enum perf_set_flag {
    /** Open what the machine supports, and mark the rest unsupported. Fails if nothing opens. */
    PERF_SET_BEST_EFFORT = 1 << 0,
    /**
     * Also count descendants: a process's present and future ones, or the threads and processes
     * that a thread creates from now on.
     */
    PERF_SET_CHILDREN = 1 << 1,
    /** Start when the target thread or process next calls exec, with no perf_set_start(). */
    PERF_SET_START_ON_EXEC = 1 << 2,
    /** Open `cpu-clock` where `cycles` cannot be opened. A period is then in nanoseconds. */
    PERF_SET_CLOCK_FALLBACK = 1 << 3,
    /** Count a thread or process separately on each CPU. A CPU list implies this. */
    PERF_SET_PER_CPU = 1 << 4,
    /** Run a thread that calls perf_set_refresh() four times a second, even with no program. */
    PERF_SET_WATCH_CPUS = 1 << 5,
    /** Always read with a syscall. This is the default, and overrides the next flag. */
    PERF_SET_SYSCALL_READS = 1 << 6,
    /**
     * Let the calling thread read its own hardware counters from the PMU's registers, with no
     * syscall. If an administrator withdraws that access meanwhile, a read raises `SIGSEGV` or
     * `SIGILL`.
     */
    PERF_SET_REGISTER_READS = 1 << 7,
    /**
     * Also count each thread of a process by itself, for perf_set_read_per_thread(). A thread then
     * has two copies of each event. It takes no CPU list, and no sampling.
     */
    PERF_SET_PER_THREAD = 1 << 8
};

/** Options of perf_set_open(). NULL, or `size` alone, counts the whole system. */
struct perf_set_opts {
    uint32_t size;  /**< `sizeof(struct perf_set_opts)`. */
    uint32_t flags; /**< #perf_set_flag bits. */
    uint32_t scope; /**< A #perf_set_scope. */
    int32_t pid;    /**< The thread or process; 0 is the caller. Other scopes refuse it. */
    /** A cgroup's directory, or its path below the cgroup mount. Other scopes refuse it. */
    const char *cgroup;
    /** Online CPUs, such as `0-3,8`. NULL is every CPU that is or comes online. */
    const char *cpus;
    uint64_t sample_hz;     /**< Group leaders overflow this often per second. */
    uint64_t sample_period; /**< Or: group leaders overflow after this many events. */
    /** What the target is about to exec, as for execvp(). Probes then find its libraries. */
    const char *program;
    /** Only the hits that pass this count, of every tracepoint and probe: `prev_pid != 0`. */
    const char *filter;
};

/**
 * @brief Opens events on every CPU or thread of a scope. The set opens stopped.
 *
 * It succeeds on all of them, or leaves nothing open. Where the caller may not count kernel mode,
 * events with no mode modifier count user mode only and their rows say so; events that only happen
 * in the kernel are then unsupported.
 *
 * @param events As for `perf stat -e`: `{cycles,instructions},page-faults` is two groups. Events
 *     and groups are numbered from 0 in the order written.
 * @param opts The scope and sampling options, or NULL.
 * @param[out] set The new set, for perf_set_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_open(const char *events, const struct perf_set_opts *opts, struct perf_set **set,
                  struct perfattach_error *error);

/**
 * @brief Opens a set from the kernel's own event descriptions.
 *
 * Only `disabled`, `read_format`, `inherit` and `inherit_thread` are overridden, besides what
 * `opts` asks for. In particular, kernel mode is never dropped.
 *
 * @param attrs An array of `count` descriptions. Each is `attr_size` bytes; its `size` is ignored.
 * @param groups Each event's group number: the first is 0, and each is its predecessor's or one
 *     more. A group's first event leads it. NULL puts each event in a group of its own.
 * @param count The number of events.
 * @param attr_size `sizeof(struct perf_event_attr)`.
 * @param opts The scope and sampling options, or NULL.
 * @param[out] set The new set, for perf_set_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_open_attrs(const struct perf_event_attr *attrs, const uint32_t *groups, size_t count,
                        size_t attr_size, const struct perf_set_opts *opts, struct perf_set **set,
                        struct perfattach_error *error);

/**
 * @brief Returns how many file descriptors perf_set_open() would keep, without opening any event.
 *
 * Events that turn out to be unsupported need none. A filled map needs up to three more, a program
 * on a tracepoint or probe two, and a program on a sampling event one more than the event itself
 * uses.
 *
 * @param events As for perf_set_open().
 * @param opts As for perf_set_open().
 * @param[out] error The details of a failure, or NULL.
 * @return The number of descriptors, or a negative errno.
 */
int perf_set_dry_run(const char *events, const struct perf_set_opts *opts,
                     struct perfattach_error *error);

/**
 * @brief Starts counting and lets attached programs fire. Counts carry on from where they were.
 * @param set The set. It may already be running.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_start(struct perf_set *set, struct perfattach_error *error);

/**
 * @brief Stops counting and firing, and cancels a start that waits for an exec.
 * @param set The set. It may already be stopped.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_stop(struct perf_set *set, struct perfattach_error *error);

/**
 * @brief Restarts values, times and deltas from zero. A running set keeps running.
 * @param set The set.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_reset(struct perf_set *set, struct perfattach_error *error);

/**
 * @brief Checks now for CPUs that went online or offline, and for the end of the target.
 *
 * Events, programs and filled maps are restored on CPUs that came online. Reads also check, at most
 * twice a second. A set with a sampling program or a filled map has a thread that checks four times
 * a second.
 *
 * @param set The set.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of CPUs whose events were closed or opened, or a negative errno.
 */
int perf_set_refresh(struct perf_set *set, struct perfattach_error *error);

/**
 * @brief Stops the set, detaches its programs, empties the maps it filled, and frees it.
 *
 * In a forked child it only releases the child's descriptors, and the parent's set keeps running.
 * Every other call fails there.
 *
 * @param set The set, or NULL. No other call on it may be under way. A stream's set stays open.
 */
void perf_set_close(struct perf_set *set);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
