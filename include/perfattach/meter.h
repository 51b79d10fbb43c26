/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Counting many cgroups at once, and reading counters with no syscall.
 */
#ifndef PERFATTACH_METER_H
#define PERFATTACH_METER_H

#include <perfattach/inspect.h>
#include <perfattach/snapshot.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-meter Meter
 * @brief A meter opens its events once per CPU, and BPF charges them to the cgroups that run. A
 *     thread of its own follows CPUs and cgroups, and refreshes the cached values.
 * @{
 */

/** An open meter. */
struct perfattach_meter;

/** The most events in a meter, after presets and wildcards are expanded. */
#define PERFATTACH_METER_MAX_EVENTS 32

/** The upper limit of perfattach_meter_opts::max_cgroups. */
#define PERFATTACH_METER_MAX_CGROUPS 65536

/** How a meter tells cgroups apart. */
enum perfattach_meter_method {
    PERFATTACH_METER_METHOD_AUTO = 0, /**< Only in options: BPF where that works, else events. */
    PERFATTACH_METER_METHOD_BPF = 1, /**< One set of events per CPU, charged at context switches. */
    /** Ordinary events: a file descriptor per cgroup, CPU and event. */
    PERFATTACH_METER_METHOD_EVENTS = 2
};

/** Bits of perfattach_meter_opts::flags. */
enum perfattach_meter_flag {
    /** Open what the machine supports, and mark the rest unsupported. Fails if nothing opens. */
    PERFATTACH_METER_BEST_EFFORT = 1 << 0
};

/** Options of perfattach_meter_open(). NULL, or `size` alone, watches no cgroup: only totals. */
struct perfattach_meter_opts {
    uint32_t size;  /**< `sizeof(struct perfattach_meter_opts)`. */
    uint32_t flags; /**< #perfattach_meter_flag bits. */
    /**
     * Watch this cgroup and all that are below it, now or later. It is a cgroup's directory, or a
     * path below the mount of the hierarchy that has the `perf_event` controller.
     */
    const char *root;
    const char *const *cgroups; /**< Or: watch just these, each in the same form as `root`. */
    size_t cgroup_count;        /**< The number of `cgroups`. */
    /** Online CPUs, such as `0-3,8`. NULL is every CPU that is or comes online. */
    const char *cpus;
    /** The maximum age of a cached read: at least 1 ms, by default 1 s. */
    uint64_t max_age_ns;
    uint32_t max_cgroups; /**< With `root`, the size of the table: by default 2,048. */
    uint32_t method;      /**< A #perfattach_meter_method. */
};

/** The size and state of a meter. */
struct perfattach_meter_info {
    uint32_t events;  /**< The number of events, unsupported ones included. */
    uint32_t cpus;    /**< The CPUs that it has covered, offline ones included. */
    uint32_t method;  /**< The #perfattach_meter_method in use. */
    uint32_t running; /**< 1 if started, else 0. */
    /** Why it fell back to ordinary events; otherwise its reason is #PERFATTACH_REASON_NONE. */
    struct perfattach_error fallback;
};

/** How to read a meter. By default a read returns fresh totals since the open, summed over CPUs. */
enum perfattach_read_flag {
    /**
     * Read memory only: no syscall, and no interrupt to another CPU. If the meter's thread has
     * fallen behind and the cache is older than `max_age_ns`, the read is a fresh one.
     */
    PERFATTACH_READ_CACHED = 1 << 0,
    /** Read the interval since the last delta. Totals and cgroups have separate intervals. */
    PERFATTACH_READ_DELTA = 1 << 1,
    /** Return a row per CPU and event, ordered by CPU. */
    PERFATTACH_READ_PER_CPU = 1 << 2
};

/**
 * @brief Opens a meter. It opens stopped.
 * @param events As for perf_set_open(). Uncore events are unsupported.
 * @param opts The cgroups to watch, or NULL.
 * @param[out] meter The new meter, for perfattach_meter_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_meter_open(const char *events, const struct perfattach_meter_opts *opts,
                          struct perfattach_meter **meter, struct perfattach_error *error);

/**
 * @brief Starts counting. Counts carry on from where they were.
 * @param meter The meter. It may already be running.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_meter_start(struct perfattach_meter *meter, struct perfattach_error *error);

/**
 * @brief Stops counting.
 * @param meter The meter. It may already be stopped.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_meter_stop(struct perfattach_meter *meter, struct perfattach_error *error);

/**
 * @brief Reads the counts of all tasks on the meter's CPUs, watched or not: a row per event.
 * @param meter The meter.
 * @param flags #perfattach_read_flag bits.
 * @param[out] counts The caller's array.
 * @param capacity The number of rows in the array.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] time_ns The `CLOCK_MONOTONIC` time up to which every CPU is counted, or NULL.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of rows written, or a negative errno.
 */
int perfattach_meter_read_totals(struct perfattach_meter *meter, uint32_t flags,
                                 struct perf_set_count *counts, size_t capacity, size_t count_size,
                                 uint64_t *time_ns, struct perfattach_error *error);

/**
 * @brief Reads every watched cgroup. Each one's counts include its descendants'.
 *
 * A removed cgroup appears in one more read, as #PERFATTACH_CGROUP_REMOVED. Only then is its slot
 * in the table freed. That read may be with or without #PERFATTACH_READ_DELTA, so do not mix the
 * two on one meter, or one of them misses the cgroup's last counts.
 *
 * @param meter The meter.
 * @param flags #perfattach_read_flag bits.
 * @param snapshot Its contents are replaced, and its memory is reused. A failure leaves it
 *     unchanged.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of cgroups in the snapshot, or a negative errno.
 */
int perfattach_meter_read_cgroups(struct perfattach_meter *meter, uint32_t flags,
                                  struct perfattach_snapshot *snapshot,
                                  struct perfattach_error *error);

/**
 * @brief Returns the size and state of a meter.
 * @param meter The meter.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_meter_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_meter_get_info(struct perfattach_meter *meter, struct perfattach_meter_info *info,
                              size_t info_size, struct perfattach_error *error);

/**
 * @brief Describes every event, in order. Their strings last until the meter is closed.
 * @param meter The meter.
 * @param[out] events The caller's array.
 * @param capacity The number of elements in the array.
 * @param event_size `sizeof(struct perf_set_event)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of events, or a negative errno.
 */
int perfattach_meter_get_events(struct perfattach_meter *meter, struct perf_set_event *events,
                                size_t capacity, size_t event_size, struct perfattach_error *error);

/**
 * @brief Says why an event's total is unsupported, not counted or partial.
 * @param meter The meter.
 * @param event The event's index.
 * @param[out] explanation As for perf_set_explain().
 * @param[out] error The details of a failure of this call, or NULL.
 * @return 1 if there is something to explain, 0 if not, or a negative errno.
 */
int perfattach_meter_explain(struct perfattach_meter *meter, uint32_t event,
                             struct perfattach_error *explanation, struct perfattach_error *error);

/**
 * @brief Stops and frees a meter. Its snapshots stay valid.
 *
 * In a forked child the parent's meter keeps running, and every other call fails.
 *
 * @param meter The meter, or NULL. No other call on it may be under way.
 */
void perfattach_meter_close(struct perfattach_meter *meter);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
