/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Reading a set's counters.
 */
#ifndef PERFATTACH_COUNT_H
#define PERFATTACH_COUNT_H

#include <perfattach/set.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-count Reading counters
 * @brief A read makes one syscall per group and CPU (or thread), and normally allocates nothing.
 * @{
 */

/** In place of a group's index: every group of the set. */
#define PERF_SET_ALL_GROUPS 0xffffffffU

/** Whether a row holds a number. */
enum perf_set_state {
    PERF_SET_STATE_NOT_COUNTED = 0, /**< The counter never ran: there is no value, not even 0. */
    PERF_SET_STATE_EXACT = 1,       /**< The counter ran all the time that it was enabled. */
    PERF_SET_STATE_SCALED = 2,      /**< It was multiplexed, so the value is an estimate. */
    PERF_SET_STATE_UNSUPPORTED = 3  /**< The event could not be opened: there is no value. */
};

/** Bits of perf_set_count::flags. */
enum perf_set_count_flag {
    PERF_SET_COUNT_USER_ONLY = 1 << 0,   /**< Kernel mode is excluded, or not permitted. */
    PERF_SET_COUNT_PARTIAL = 1 << 1,     /**< Part of what happened may be uncounted. */
    PERF_SET_COUNT_SUBSTITUTED = 1 << 2, /**< `cpu-clock` stands in for `cycles`. */
    PERF_SET_COUNT_ENDED = 1 << 3,       /**< The thread, process or cgroup is gone. */
    PERF_SET_COUNT_CUT_OFF = 1 << 4,     /**< The kernel stopped counting at a privileged exec. */
    PERF_SET_COUNT_STARVED = 1 << 5,     /**< On some CPU or thread it got no hardware counter. */
    /** It may include other work: another cgroup's in a meter, or before Linux 5.13 a child's. */
    PERF_SET_COUNT_MIXED = 1 << 6,
    /** The value is an amount at the time of the read, such as a cache's occupancy, not a sum. */
    PERF_SET_COUNT_LEVEL = 1 << 7,
    /** The event has the term `percore`: when rows are shown, sum those of each core's CPUs. */
    PERF_SET_COUNT_PER_CORE = 1 << 8
};

/** One event's count. `raw` and the times never decrease between resets; a scaled `value` may. */
struct perf_set_count {
    uint64_t value;      /**< The best estimate. Valid only if `state` is exact or scaled. */
    uint64_t raw;        /**< What the counters saw. */
    uint64_t enabled_ns; /**< How long the target ran with the set started, summed over CPUs. */
    uint64_t running_ns; /**< For how much of that time the event had a counter. */
    uint32_t state;      /**< A #perf_set_state. */
    uint32_t flags;      /**< #perf_set_count_flag bits. */
    uint32_t event;      /**< The event's index in the set. */
    int32_t cpu;         /**< The CPU, or -1 for a sum over CPUs. */
};

/**
 * @brief Reads a group's totals since the last reset: a row per event, in order.
 *
 * Each CPU's or thread's count is scaled by its own times, and then they are summed.
 *
 * @param set The set.
 * @param group The group's index, or #PERF_SET_ALL_GROUPS.
 * @param[out] counts The caller's array.
 * @param capacity The number of rows that `counts` holds.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of rows written, or a negative errno.
 */
int perf_set_group_read(struct perf_set *set, uint32_t group, struct perf_set_count *counts,
                        size_t capacity, size_t count_size, struct perfattach_error *error);

/**
 * @brief Reads a row per CPU and event, ordered by group, then CPU, then event.
 *
 * A CPU that went offline keeps its rows. A group that is not counted per CPU, or whose events are
 * all unsupported, has one row per event with `cpu` -1. perf_set_info::per_cpu_rows is the capacity
 * needed; it grows when a CPU comes online.
 *
 * @copydetails perf_set_group_read
 */
int perf_set_group_read_per_cpu(struct perf_set *set, uint32_t group, struct perf_set_count *counts,
                                size_t capacity, size_t count_size, struct perfattach_error *error);

/**
 * @brief Reads the interval since this group's last delta or reset: a row per event.
 *
 * Totals are unaffected. A call that fails does not end the interval.
 *
 * @copydetails perf_set_group_read
 */
int perf_set_group_delta(struct perf_set *set, uint32_t group, struct perf_set_count *counts,
                         size_t capacity, size_t count_size, struct perfattach_error *error);

/**
 * @brief Reads and ends the same interval as perf_set_group_delta(), with rows as for
 *     perf_set_group_read_per_cpu().
 *
 * @copydetails perf_set_group_read
 */
int perf_set_group_delta_per_cpu(struct perf_set *set, uint32_t group,
                                 struct perf_set_count *counts, size_t capacity, size_t count_size,
                                 struct perfattach_error *error);

/** The most ended threads that have rows of their own. Earlier ones are summed, with `tid` 0. */
#define PERF_SET_MAX_ENDED_THREADS 16384

/** One thread of a #PERF_SET_PER_THREAD set. */
struct perf_set_thread {
    int32_t pid;   /**< Its process. */
    int32_t tid;   /**< Its id. An ended thread and a later one can have the same. */
    char name[16]; /**< Its latest name: valid UTF-8 with no control characters, and a NUL. */
};

/**
 * @brief Reads each thread's totals since the last reset, in the order in which they started.
 *
 * It needs #PERF_SET_PER_THREAD. The rows of a thread that has ended have #PERF_SET_COUNT_ENDED. A
 * thread that starts while the set runs gets its own events a moment later, so its first interval
 * is partial. If the thread ends within that interval, Linux 6.19 and later give its whole count
 * instead, unless the set is large.
 *
 * @param set The set.
 * @param[out] threads The caller's array. perf_set_info::threads is the capacity needed; it grows
 *     when a thread starts.
 * @param thread_capacity The number of elements in `threads`.
 * @param thread_size `sizeof(struct perf_set_thread)`.
 * @param[out] counts The caller's array: for each thread in turn, a row per event.
 * @param count_capacity The number of rows that `counts` holds.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of threads written, or a negative errno.
 */
int perf_set_read_per_thread(struct perf_set *set, struct perf_set_thread *threads,
                             size_t thread_capacity, size_t thread_size,
                             struct perf_set_count *counts, size_t count_capacity,
                             size_t count_size, struct perfattach_error *error);

/**
 * @brief Reads each thread's interval since the last such call or reset. An ended thread is in one
 *     interval only. The groups' deltas are unaffected.
 *
 * @copydetails perf_set_read_per_thread
 */
int perf_set_delta_per_thread(struct perf_set *set, struct perf_set_thread *threads,
                              size_t thread_capacity, size_t thread_size,
                              struct perf_set_count *counts, size_t count_capacity,
                              size_t count_size, struct perfattach_error *error);

/**
 * @brief Says why an event's total is unsupported, not counted, partial or cut off.
 * @param set The set.
 * @param event The event's index.
 * @param[out] explanation The cause and the remedy. Its reason is #PERFATTACH_REASON_NONE and its
 *     message is empty if nothing is wrong.
 * @param[out] error The details of a failure of this call, or NULL.
 * @return 1 if there is something to explain, 0 if not, or a negative errno.
 */
int perf_set_explain(struct perf_set *set, uint32_t event, struct perfattach_error *explanation,
                     struct perfattach_error *error);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
