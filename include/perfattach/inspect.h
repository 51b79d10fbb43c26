/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Asking a set for its events, groups, CPUs and file descriptors.
 */
#ifndef PERFATTACH_INSPECT_H
#define PERFATTACH_INSPECT_H

#include <perfattach/set.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-inspect Inspecting a set
 * @brief perf_set_get_info() reports the capacity that each of the other calls needs.
 * @{
 */

/** The size and state of a set. Events and groups never change; the other members can. */
struct perf_set_info {
    uint32_t events;       /**< The number of events, unsupported ones included. */
    uint32_t groups;       /**< The number of groups. */
    uint32_t cpus;         /**< The CPUs that the set has covered, offline ones included. */
    uint32_t per_cpu_rows; /**< The rows of a per-CPU read of all groups. */
    uint32_t fds;          /**< The rows of perf_set_get_fds() for all events. */
    uint32_t running;      /**< 1 if started or waiting for an exec, else 0. */
    uint32_t threads;      /**< The threads of perf_set_read_per_thread(). */
    uint32_t reserved;     /**< Zero. */
};

/** One event of a set. Its strings belong to the set, and last until it is closed. */
struct perf_set_event {
    const char *name;       /**< Its name, in perf's spelling for generic events; or `name=`. */
    const char *unit;       /**< The unit of `value * scale`, such as `ns` or `Joules`, or "". */
    double scale;           /**< What one count is worth, in `unit`. Usually 1. */
    uint64_t config;        /**< `perf_event_attr::config` as opened, on its first PMU. */
    uint64_t sample_hz;     /**< Its sample rate, or 0. */
    uint64_t sample_period; /**< Its sample period, or 0. */
    uint32_t type;          /**< `perf_event_attr::type` as opened, on its first PMU. */
    uint32_t group;         /**< The index of its group. */
    uint32_t flags;         /**< The #perf_set_count_flag bits that were fixed at the open. */
    uint32_t reason;        /**< The #perfattach_reason why it is unsupported, or 0. */
    uint32_t attachment;    /**< A #perf_set_attachment. */
    uint32_t reserved;      /**< Zero. */
    const char
        *file; /**< The path at which its target had a uprobe's or USDT probe's file, or "". */
};

/** One group of a set. Its events count at the same times, and are read together. */
struct perf_set_group {
    uint32_t first_event; /**< The index of its first event. */
    uint32_t events;      /**< The number of its events, which have consecutive indices. */
};

/** One CPU of a set. */
struct perf_set_cpu {
    int32_t cpu;       /**< The CPU's number. */
    uint32_t online;   /**< 1 if it was online at the set's last check, else 0. */
    uint32_t gaps;     /**< How often since the open it was found to have gone on- or offline. */
    uint32_t reserved; /**< Zero. */
};

/** One kernel event of a set. */
struct perf_set_fd {
    int32_t fd;     /**< A duplicate, which the caller closes. */
    uint32_t event; /**< The event's index in the set. */
    int32_t cpu;    /**< The CPU it is bound to, or -1. */
    int32_t tid;    /**< The thread it was opened on, or -1. */
};

/** In place of an event's index: every event of the set. */
#define PERF_SET_ALL_EVENTS 0xffffffffU

/**
 * @brief Returns the size and state of a set.
 * @param set The set.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perf_set_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_get_info(struct perf_set *set, struct perf_set_info *info, size_t info_size,
                      struct perfattach_error *error);

/**
 * @brief Describes every event, in order.
 * @param set The set.
 * @param[out] events The caller's array.
 * @param capacity The number of elements in the array.
 * @param event_size `sizeof(struct perf_set_event)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of events, or a negative errno.
 */
int perf_set_get_events(struct perf_set *set, struct perf_set_event *events, size_t capacity,
                        size_t event_size, struct perfattach_error *error);

/**
 * @brief Describes every group, in order.
 * @param set The set.
 * @param[out] groups The caller's array.
 * @param capacity The number of elements in the array.
 * @param group_size `sizeof(struct perf_set_group)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of groups, or a negative errno.
 */
int perf_set_get_groups(struct perf_set *set, struct perf_set_group *groups, size_t capacity,
                        size_t group_size, struct perfattach_error *error);

/**
 * @brief Describes every CPU that the set has covered, in ascending order.
 * @param set The set.
 * @param[out] cpus The caller's array.
 * @param capacity The number of elements in the array.
 * @param cpu_size `sizeof(struct perf_set_cpu)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of CPUs, or a negative errno.
 */
int perf_set_get_cpus(struct perf_set *set, struct perf_set_cpu *cpus, size_t capacity,
                      size_t cpu_size, struct perfattach_error *error);

/**
 * @brief Duplicates an event's file descriptors, for example to map their ring buffers.
 *
 * They are a snapshot: CPU hotplug, an attach or a detach can replace the events behind them.
 * Before Linux 5.13, so can a fork by a process that is counted without its children. Their read
 * format is `PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING`, with
 * `PERF_FORMAT_GROUP` for the leader of several events. Leave starting and stopping to the set.
 *
 * @param set The set.
 * @param event The event's index, or #PERF_SET_ALL_EVENTS.
 * @param[out] fds The caller's array. On failure there is nothing to close.
 * @param capacity The number of elements in the array.
 * @param fd_size `sizeof(struct perf_set_fd)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of descriptors, or a negative errno.
 */
int perf_set_get_fds(struct perf_set *set, uint32_t event, struct perf_set_fd *fds, size_t capacity,
                     size_t fd_size, struct perfattach_error *error);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
