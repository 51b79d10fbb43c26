/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Named formulas over counts, such as instructions per cycle.
 */
#ifndef PERFATTACH_METRICS_H
#define PERFATTACH_METRICS_H

#include <perfattach/count.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-metrics Metrics
 * @brief Metrics say which events to open, and turn the counts of a set, a thread, a cgroup or a
 *     region into values. They open nothing themselves, and never change.
 * @{
 */

/** Some metrics, as this machine computes them. */
struct perfattach_metrics;

/** The most metrics in a list, after `topdown` is expanded. */
#define PERFATTACH_METRICS_MAX 256

/** What some metrics need. The string lasts until they are closed. */
struct perfattach_metrics_info {
    /**
     * The event string for a set, a meter or a measurer, best opened with the flag for best effort.
     * The caller's own events may follow it, after a comma.
     */
    const char *events;
    uint32_t event_count; /**< The number of events in that string. */
    uint32_t metrics;     /**< The number of metrics. */
};

/** One metric. Its strings are never NULL, and last until the metrics are closed. */
struct perfattach_metric {
    const char *name;        /**< Such as `ipc`, or `topdown-retiring`. */
    const char *unit;        /**< Such as `%` or `GHz`, or "". */
    const char *description; /**< What it means; "" for the caller's own. */
    const char *formula;     /**< Its formula on this machine, or "" if there is none. */
    const char *unsupported; /**< Why there is none, or "". */
};

/** One metric's value. */
struct perfattach_metric_value {
    double value; /**< Valid only if `state` is exact or scaled, and otherwise NaN. */
    /** A #perf_set_state: the worst of its events'. Dividing by 0 makes it not counted. */
    uint32_t state;
    uint32_t flags;  /**< The #perf_set_count_flag bits of all its events. */
    uint32_t metric; /**< The metric's index. */
    int32_t event;   /**< An event whose count is missing or partial, to have explained; or -1. */
};

/**
 * @brief Looks up or parses some metrics.
 *
 * A metric's events are one group, which is split if the PMU cannot hold it.
 *
 * @param list Names and formulas, with commas between: `ipc,topdown,per-ms=page-faults * 1e6 /
 *     task-clock`. A name can have an event's modifiers, as in `ipc:u`.
 * @param[out] metrics The new metrics, for perfattach_metrics_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of metrics, or a negative errno. It fails if none has a formula here.
 */
int perfattach_metrics_open(const char *list, struct perfattach_metrics **metrics,
                            struct perfattach_error *error);

/**
 * @brief Returns the events that the metrics need.
 * @param metrics The metrics.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_metrics_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_metrics_get_info(const struct perfattach_metrics *metrics,
                                struct perfattach_metrics_info *info, size_t info_size,
                                struct perfattach_error *error);

/**
 * @brief Describes every metric, in order.
 * @param metrics The metrics.
 * @param[out] list The caller's array.
 * @param capacity The number of elements in the array.
 * @param metric_size `sizeof(struct perfattach_metric)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of metrics, or a negative errno.
 */
int perfattach_metrics_get_list(const struct perfattach_metrics *metrics,
                                struct perfattach_metric *list, size_t capacity, size_t metric_size,
                                struct perfattach_error *error);

/**
 * @brief Computes every metric, in order.
 * @param metrics The metrics.
 * @param counts Rows of what was opened with perfattach_metrics_info::events, in any order. Rows of
 *     one event, such as those of several CPUs, are summed. Those of later events are ignored.
 * @param count The number of `counts`.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param elapsed_ns The wall-clock time that the rows cover. With 0, a metric that needs it, such
 *     as `cpus-utilised`, is not counted.
 * @param[out] values The caller's array.
 * @param capacity The number of elements in the array.
 * @param value_size `sizeof(struct perfattach_metric_value)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of metrics, or a negative errno.
 */
int perfattach_metrics_compute(const struct perfattach_metrics *metrics,
                               const struct perf_set_count *counts, size_t count, size_t count_size,
                               uint64_t elapsed_ns, struct perfattach_metric_value *values,
                               size_t capacity, size_t value_size, struct perfattach_error *error);

/**
 * @brief Frees some metrics and their strings.
 * @param metrics The metrics, or NULL.
 */
void perfattach_metrics_close(struct perfattach_metrics *metrics);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
