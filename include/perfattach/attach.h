/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Attaching BPF programs to a set, and giving them its counters.
 */
#ifndef PERFATTACH_ATTACH_H
#define PERFATTACH_ATTACH_H

#include <perfattach/set.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-attach Attaching BPF programs
 * @brief Programs and maps are passed by file descriptor, so any loader will do.
 * @{
 */

/** How a program is attached, in perf_set_event::attachment. */
enum perf_set_attachment {
    PERF_SET_ATTACHMENT_NONE = 0, /**< The event has no program. */
    PERF_SET_ATTACHMENT_LINK = 1, /**< By BPF link. */
    PERF_SET_ATTACHMENT_IOCTL = 2 /**< By ioctl, as the kernel has no perf links (before 5.15). */
};

/** Options of perf_set_attach_bpf(). NULL, or `size` alone, attaches to the first event. */
struct perf_set_attach_opts {
    uint32_t size;     /**< `sizeof(struct perf_set_attach_opts)`. */
    uint32_t flags;    /**< None yet; zero. */
    uint32_t event;    /**< The event's index in the set. */
    uint32_t reserved; /**< Zero. */
    uint64_t cookie;   /**< What `bpf_get_attach_cookie()` returns to the program. */
};

/**
 * @brief Attaches a loaded program to one event, on all of its CPUs or threads, or on none.
 *
 * The program fires only while the set is running; attach before or after the start.
 *
 * - A `perf_event` program needs an event with a sample rate or period. Its cookie is refused where
 *   events are inherited (a process, or #PERF_SET_CHILDREN), as new threads would see 0.
 * - A tracepoint or probe program is attached once, and the kernel runs it on every CPU for every
 *   task. So it needs the system scope and no CPU list; a uprobe may also have the process scope.
 *   When the program returns 0, the kernel does not count the hit, so counts that the program may
 *   affect are partial.
 *
 * @param set The set.
 * @param program_fd The program. The caller may close it on return.
 * @param opts The event and the cookie, or NULL.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_attach_bpf(struct perf_set *set, int program_fd,
                        const struct perf_set_attach_opts *opts, struct perfattach_error *error);

/**
 * @brief Detaches an event's program. Counts carry on, and another program can be attached.
 * @param set The set.
 * @param event The event's index.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perf_set_detach_bpf(struct perf_set *set, uint32_t event, struct perfattach_error *error);

/**
 * @brief Puts an event's counters into a `BPF_MAP_TYPE_PERF_EVENT_ARRAY` map, keyed by CPU.
 *
 * The map follows CPU hotplug. The latest fill of an entry wins, and perf_set_close() removes the
 * entries that still hold this set's counters. The kernel refuses inherited events: a process, or
 * #PERF_SET_CHILDREN.
 *
 * @param set The set.
 * @param event The event's index.
 * @param map_fd The map, with an entry for each CPU. The caller may close it on return.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of entries filled, or a negative errno.
 */
int perf_set_fill_map(struct perf_set *set, uint32_t event, int map_fd,
                      struct perfattach_error *error);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
