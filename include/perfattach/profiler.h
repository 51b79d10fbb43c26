/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Sampling the stacks of a process, a container or the whole machine.
 */
#ifndef PERFATTACH_PROFILER_H
#define PERFATTACH_PROFILER_H

#include <perfattach/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-profiler Profiler
 * @brief A profiler collects samples on a thread of its own, until they are taken as a profile.
 * @{
 */

/** An open profiler. */
struct perfattach_profiler;

/** Whose stacks are sampled. The kernel applies the filter. */
enum perfattach_profiler_scope {
    PERFATTACH_PROFILER_SCOPE_SYSTEM = 0,  /**< Everything that runs. */
    PERFATTACH_PROFILER_SCOPE_THREAD = 1,  /**< The thread `pid`. */
    PERFATTACH_PROFILER_SCOPE_PROCESS = 2, /**< The present and future threads of `pid`. */
    PERFATTACH_PROFILER_SCOPE_CGROUP = 3, /**< The tasks of `cgroup` and of the cgroups below it. */
    /** The mount namespaces of perfattach_profiler_set_namespaces(); at first, none. */
    PERFATTACH_PROFILER_SCOPE_NAMESPACES = 4,
    /** The mount namespaces that are keys of the caller's map, `namespace_map_fd`. */
    PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP = 5
};

/** Bits of perfattach_profiler_opts::flags. */
enum perfattach_profiler_flag {
    PERFATTACH_PROFILE_CHILDREN = 1 << 0,       /**< Also a process's descendants, now and later. */
    PERFATTACH_PROFILE_USER_ONLY = 1 << 1,      /**< Take no kernel stacks. */
    PERFATTACH_PROFILE_KERNEL_ONLY = 1 << 2,    /**< Take no user stacks. */
    PERFATTACH_PROFILE_IDLE = 1 << 3,           /**< In the system scope, also the idle task. */
    PERFATTACH_PROFILE_NO_USER_NAMES = 1 << 4,  /**< Leave user frames as file and offset. */
    PERFATTACH_PROFILE_NO_THREADS = 1 << 5,     /**< Merge a process's threads; `tid` is then 0. */
    PERFATTACH_PROFILE_SOURCE_LINES = 1 << 6,   /**< Add source lines and inlined frames. */
    PERFATTACH_PROFILE_FRAME_POINTERS = 1 << 7, /**< Copy no stacks; walk frame pointers only. */
    /** Give kernel frames their addresses, which tell any reader where the kernel is in memory. */
    PERFATTACH_PROFILE_KERNEL_ADDRESSES = 1 << 8,
    /** Profile wall-clock time: also where threads wait. It takes no `cpus` or other event. */
    PERFATTACH_PROFILER_OPT_WALL = 1 << 9,
    /** In a wall-clock profile, leave out the threads that never ran. */
    PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS = 1 << 10,
    PERFATTACH_PROFILER_OPT_TIMELINE = 1 << 11, /**< Keep each sample's time. */
    /** Leave out the labels of threads and goroutines. */
    PERFATTACH_PROFILER_OPT_NO_LABELS = 1 << 12
};

/** The most mount namespaces in a filter. */
#define PERFATTACH_PROFILER_MAX_NAMESPACES 16384

/** The most events of a profiler. */
#define PERFATTACH_PROFILER_MAX_EVENTS 8

/** Options of perfattach_profiler_open(). NULL, or `size` alone, profiles the whole system. */
struct perfattach_profiler_opts {
    uint32_t size;  /**< `sizeof(struct perfattach_profiler_opts)`. */
    uint32_t flags; /**< #perfattach_profiler_flag bits. */
    uint32_t scope; /**< A #perfattach_profiler_scope. */
    int32_t pid;    /**< The thread or process; 0 is the caller. Other scopes refuse it. */
    /** A cgroup's directory, or its path below the cgroup mount. Other scopes refuse it. */
    const char *cgroup;
    const char *cpus; /**< Online CPUs, such as `0-3,8`. NULL is every CPU. */
    /**
     * An event, such as `page-faults`. NULL is `cpu-clock`. Of several, as in
     * `{cycles,instructions}`, each is sampled, and is a value type. Weights are the first's.
     */
    const char *event;
    /**
     * The host's procfs, for an agent in a pid namespace of its own. Pids in the options and in
     * profiles are then those of that procfs. It needs the BPF source. NULL is `/proc`.
     */
    const char *procfs;
    uint64_t sample_hz;     /**< Samples per second and CPU. 49 if no period is set. */
    uint64_t sample_period; /**< Or: one sample per this many events. */
    /**
     * The memory limit of the profiler and its takes: at least 1 MiB. The default is 128 MiB, or
     * 2 MiB for each online CPU if that is more.
     */
    uint64_t memory_budget;
    uint32_t source; /**< A #perfattach_source; 0 is BPF where that works, else the perf ring. */
    /** The most user stack to copy per sample: at most 1 MiB, by default 64 KiB. */
    uint32_t stack_bytes;
    /** For #PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP: a BPF hash map whose keys are 64-bit ids. */
    int32_t namespace_map_fd;
    uint32_t reserved; /**< Zero. */
    /** For a wall-clock profile: the #perfattach_thread_state bits to keep. 0 is all. */
    uint64_t states;
    /**
     * For #PERFATTACH_FORMAT_OTLP: attributes of every resource, written as in
     * `OTEL_RESOURCE_ATTRIBUTES`, such as `service.name=shop,team=a%2Cb`. NULL is none.
     */
    const char *resource;
    const char *service_name; /**< Unless NULL or "", it replaces `service.name` there. */
    const char *title;        /**< What its profiles say was profiled. NULL describes the scope. */
    size_t reserved2;         /**< Zero. */
};

/** The current state of a profiler. */
struct perfattach_profiler_info {
    uint64_t reported;    /**< The samples that the next profile holds so far. */
    uint64_t lost;        /**< The samples that it has lost so far. */
    uint64_t memory;      /**< The bytes of the memory budget in use. */
    uint32_t source;      /**< The #perfattach_source in use. */
    uint32_t stack_bytes; /**< The most user stack that it copies, which can be less than asked. */
    uint32_t running;     /**< 1 if started, else 0. */
    uint32_t reserved;    /**< Zero. */
};

/**
 * @brief Opens a profiler. It opens stopped.
 * @param opts The scope and sampling options, or NULL.
 * @param[out] profiler The new profiler, for perfattach_profiler_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_open(const struct perfattach_profiler_opts *opts,
                             struct perfattach_profiler **profiler, struct perfattach_error *error);

/**
 * @brief Starts sampling.
 * @param profiler The profiler. It may already be running.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_start(struct perfattach_profiler *profiler, struct perfattach_error *error);

/**
 * @brief Stops sampling. The samples so far are kept for the next take.
 * @param profiler The profiler. It may already be stopped.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_stop(struct perfattach_profiler *profiler, struct perfattach_error *error);

/**
 * @brief Takes everything since the last take, and names its frames. Sampling does not pause.
 * @param profiler The profiler.
 * @param[out] profile The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_take(struct perfattach_profiler *profiler,
                             struct perfattach_profile **profile, struct perfattach_error *error);

/**
 * @brief Replaces the mount namespaces of a #PERFATTACH_PROFILER_SCOPE_NAMESPACES profiler, at any
 * time.
 * @param profiler The profiler.
 * @param ids The namespaces, by the inode numbers of their `/proc/PID/ns/mnt`. NULL if none.
 * @param count The number of `ids`. With 0, nothing is sampled.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_set_namespaces(struct perfattach_profiler *profiler, const uint64_t *ids,
                                       size_t count, struct perfattach_error *error);

/**
 * @brief Labels a mount namespace's stacks in the profiles that are taken from now on.
 *
 * This label overrides a cgroup's label with the same key.
 *
 * @param profiler The profiler.
 * @param id The mount namespace.
 * @param key Such as `pod`: 1 to 256 bytes.
 * @param value At most 4,096 bytes. NULL removes the label.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_label_namespace(struct perfattach_profiler *profiler, uint64_t id,
                                        const char *key, const char *value,
                                        struct perfattach_error *error);

/**
 * @brief Labels the stacks of a cgroup and of those below it, in the profiles taken from now on.
 *
 * A deeper cgroup's label overrides an ancestor's label with the same key.
 *
 * @param profiler The profiler.
 * @param cgroup Its directory, or its path below the cgroup mount. It need not exist.
 * @param key Such as `pod`: 1 to 256 bytes.
 * @param value At most 4,096 bytes. NULL removes the label.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_label_cgroup(struct perfattach_profiler *profiler, const char *cgroup,
                                     const char *key, const char *value,
                                     struct perfattach_error *error);

/**
 * @brief Returns the current state of a profiler.
 * @param profiler The profiler.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_profiler_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profiler_get_info(struct perfattach_profiler *profiler,
                                 struct perfattach_profiler_info *info, size_t info_size,
                                 struct perfattach_error *error);

/**
 * @brief Stops and frees a profiler, with any samples not yet taken. Its profiles stay valid.
 *
 * In a forked child the parent's profiler keeps running, and every other call fails.
 *
 * @param profiler The profiler, or NULL. No other call on it may be under way.
 */
void perfattach_profiler_close(struct perfattach_profiler *profiler);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
