/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Labels that a program puts on its own threads' samples.
 */
#ifndef PERFATTACH_LABELS_H
#define PERFATTACH_LABELS_H

#include <perfattach/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-labels Labels
 * @brief A thread says what it is working on, such as an endpoint or a trace. Every profiler that
 *     this process has opened, or opens later, puts those labels on the thread's samples.
 * @{
 */

/** The most labels in a set. */
#define PERFATTACH_LABELS_MAX_COUNT 64
/** The most bytes in all the keys and values of a set. */
#define PERFATTACH_LABELS_MAX_BYTES 8192

/**
 * @brief Makes a set of labels, which never changes. Any number of threads may apply it.
 * @param labels The labels. No key is empty. Of two with the same key, the later one counts.
 * @param count The number of `labels`.
 * @param label_size `sizeof(struct perfattach_label)`.
 * @param[out] id The set's id, for perfattach_labels_close(). It is not 0, and is never reused.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_labels_open(const struct perfattach_label *labels, size_t count, size_t label_size,
                           uint64_t *id, struct perfattach_error *error);

/**
 * @brief Replaces the calling thread's labels. It makes no syscall, takes no lock and allocates
 *     nothing. A new thread, and the thread of a forked child, have no labels.
 * @param id A set that is open, or 0 for no labels.
 * @param[out] previous The id that the thread had until now, or NULL.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno. It can fail only while more than 10,000 threads use labels.
 */
int perfattach_labels_apply(uint64_t id, uint64_t *previous, struct perfattach_error *error);

/**
 * @brief Frees a set that no thread has any more. The samples so far keep its labels.
 * @param id The set, or 0.
 */
void perfattach_labels_close(uint64_t id);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
