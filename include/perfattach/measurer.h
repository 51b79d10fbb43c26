/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Counting regions of code, on whichever thread runs them.
 */
#ifndef PERFATTACH_MEASURER_H
#define PERFATTACH_MEASURER_H

#include <perfattach/count.h>
#include <perfattach/inspect.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-measurer Measurer
 * @brief A measurer opens its events on a thread at that thread's first region, and keeps them
 *     until the thread exits. A region then costs two reads of each group.
 * @{
 */

/** Events that each thread has a copy of. */
struct perfattach_measurer;

/** Options of perfattach_measurer_open(). NULL, or `size` alone, is the default. */
struct perfattach_measurer_opts {
    uint32_t size;  /**< `sizeof(struct perfattach_measurer_opts)`. */
    uint32_t flags; /**< #PERF_SET_BEST_EFFORT and #PERF_SET_REGISTER_READS. */
};

/**
 * @brief Opens a measurer, and its events on the calling thread.
 * @param events As for perf_set_open(). One group, as in `{cycles,instructions}`, is cheapest.
 * @param opts The options, or NULL.
 * @param[out] measurer The new measurer, for perfattach_measurer_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of events, or a negative errno.
 */
int perfattach_measurer_open(const char *events, const struct perfattach_measurer_opts *opts,
                             struct perfattach_measurer **measurer, struct perfattach_error *error);

/**
 * @brief Describes every event, in order. The strings last until the measurer is closed.
 * @param measurer The measurer.
 * @param[out] events The caller's array.
 * @param capacity The number of elements in the array.
 * @param event_size `sizeof(struct perf_set_event)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of events, or a negative errno.
 */
int perfattach_measurer_get_events(struct perfattach_measurer *measurer,
                                   struct perf_set_event *events, size_t capacity,
                                   size_t event_size, struct perfattach_error *error);

/**
 * @brief Begins a region on the calling thread.
 *
 * The region's state is in the caller's rows, so regions may nest and overlap. Until its end, the
 * rows hold no count.
 *
 * @param measurer The measurer.
 * @param[in,out] counts A row for each event: all zero, or as an earlier region left them, on any
 *     thread. The new region is then added to it.
 * @param capacity The number of rows that `counts` holds.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of rows, or a negative errno. A failure leaves the rows as they were.
 */
int perfattach_measurer_begin(struct perfattach_measurer *measurer, struct perf_set_count *counts,
                              size_t capacity, size_t count_size, struct perfattach_error *error);

/**
 * @brief Ends a region, on the thread that began it.
 * @param measurer The measurer.
 * @param[in,out] counts The rows that perfattach_measurer_begin() was given. They get the counts.
 * @param capacity The number of rows that `counts` holds.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of rows, or a negative errno. After a failure the rows hold no count, and must
 *     be zeroed before they are used again.
 */
int perfattach_measurer_end(struct perfattach_measurer *measurer, struct perf_set_count *counts,
                            size_t capacity, size_t count_size, struct perfattach_error *error);

/**
 * @brief As perf_set_explain(), for the calling thread's copy of an event.
 * @param measurer The measurer.
 * @param event The event's index.
 * @param[out] explanation The cause and the remedy.
 * @param[out] error The details of a failure of this call, or NULL.
 * @return 1 if there is something to explain, 0 if not, or a negative errno.
 */
int perfattach_measurer_explain(struct perfattach_measurer *measurer, uint32_t event,
                                struct perfattach_error *explanation,
                                struct perfattach_error *error);

/**
 * @brief Closes every thread's events, and frees the measurer.
 *
 * In a forked child the parent's events keep counting, and every other call fails.
 *
 * @param measurer The measurer, or NULL. No other call on it may be under way.
 */
void perfattach_measurer_close(struct perfattach_measurer *measurer);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
