/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief The cgroups and counts from one read of a meter.
 */
#ifndef PERFATTACH_SNAPSHOT_H
#define PERFATTACH_SNAPSHOT_H

#include <perfattach/count.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-snapshot Snapshots
 * @brief perfattach_meter_read_cgroups() fills a snapshot. Its strings are never NULL, are valid
 *     UTF-8 with no control characters, and last until it is next filled or is closed.
 * @{
 */

/** Storage for one read of a meter's cgroups. */
struct perfattach_snapshot;

/** The size of a snapshot. */
struct perfattach_snapshot_info {
    uint64_t time_ns;    /**< The `CLOCK_MONOTONIC` time up to which every CPU is counted. */
    uint32_t cgroups;    /**< The number of its cgroups, the overflow included. */
    uint32_t rows;       /**< The number of counts for each cgroup. */
    uint32_t overflowed; /**< How many cgroups have no slot in the table at present. */
    uint32_t reserved;   /**< Zero. */
};

/** Bits of perfattach_cgroup::flags. */
enum perfattach_cgroup_flag {
    /** It is gone, and these are its last counts. They carry #PERF_SET_COUNT_ENDED. */
    PERFATTACH_CGROUP_REMOVED = 1 << 0,
    /**
     * It stands for all cgroups that had no slot in the table, and has no id or path. It comes
     * last, in every read from the first overflow on. Their ancestors' counts still include them.
     */
    PERFATTACH_CGROUP_OVERFLOW = 1 << 1
};

/** One cgroup of a snapshot. */
struct perfattach_cgroup {
    const char *path;         /**< Its path below the cgroup mount, which starts with `/`. */
    const char *container_id; /**< The container's id, where that path shows one, or "". */
    uint64_t id;              /**< Its id, which is the inode number of its directory. */
    uint32_t flags;           /**< #perfattach_cgroup_flag bits. */
    uint32_t reserved;        /**< Zero. */
};

/**
 * @brief Creates an empty snapshot.
 * @param[out] snapshot The new snapshot, for perfattach_snapshot_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_snapshot_open(struct perfattach_snapshot **snapshot, struct perfattach_error *error);

/**
 * @brief Returns a snapshot's size and time.
 * @param snapshot The snapshot.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_snapshot_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_snapshot_get_info(const struct perfattach_snapshot *snapshot,
                                 struct perfattach_snapshot_info *info, size_t info_size,
                                 struct perfattach_error *error);

/**
 * @brief Returns every cgroup, in no particular order. A recreated path can appear twice.
 * @param snapshot The snapshot.
 * @param[out] cgroups The caller's array.
 * @param capacity The number of elements in the array.
 * @param cgroup_size `sizeof(struct perfattach_cgroup)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of cgroups, or a negative errno.
 */
int perfattach_snapshot_get_cgroups(const struct perfattach_snapshot *snapshot,
                                    struct perfattach_cgroup *cgroups, size_t capacity,
                                    size_t cgroup_size, struct perfattach_error *error);

/**
 * @brief Returns every count: perfattach_snapshot_info::rows for each cgroup, in the order of
 *     perfattach_snapshot_get_cgroups().
 * @param snapshot The snapshot.
 * @param[out] counts The caller's array.
 * @param capacity The number of rows in the array.
 * @param count_size `sizeof(struct perf_set_count)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of rows written, or a negative errno.
 */
int perfattach_snapshot_get_counts(const struct perfattach_snapshot *snapshot,
                                   struct perf_set_count *counts, size_t capacity,
                                   size_t count_size, struct perfattach_error *error);

/**
 * @brief Frees a snapshot.
 * @param snapshot The snapshot, or NULL. No other call on it may be under way.
 */
void perfattach_snapshot_close(struct perfattach_snapshot *snapshot);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
