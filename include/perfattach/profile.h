/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Walking a finished profile, and writing it in standard formats.
 */
#ifndef PERFATTACH_PROFILE_H
#define PERFATTACH_PROFILE_H

#include <perfattach/error.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-profile Profiles
 * @brief A profile never changes. Its strings are never NULL, are valid UTF-8 with no control
 *     characters, and last until it is closed.
 * @{
 */

/** The stacks that a profiler sampled between two takes, or that a file holds. */
struct perfattach_profile;

/** How samples get from the kernel to the library. */
enum perfattach_source {
    PERFATTACH_SOURCE_AUTO = 0, /**< The library chooses; in a profile, unknown. */
    PERFATTACH_SOURCE_BPF = 1,  /**< A BPF program, which copies only the live stack. */
    PERFATTACH_SOURCE_RING = 2  /**< The perf ring buffer, which needs no privilege. */
};

/** Why a user stack ends where it does. */
enum perfattach_stack_end {
    PERFATTACH_STACK_NO_USER = 0,  /**< There is none: a kernel thread, or none was asked for. */
    PERFATTACH_STACK_COMPLETE = 1, /**< It reaches the entry point of its thread. */
    /** Its last frames came from frame pointers, and nothing shows whether they reach the end. */
    PERFATTACH_STACK_FRAME_POINTERS = 2,
    PERFATTACH_STACK_CUT_BY_COPY = 3,  /**< Cut: the stack is deeper than the bytes copied. */
    PERFATTACH_STACK_CUT_BY_DEPTH = 4, /**< Cut: it has more frames than the limit. */
    PERFATTACH_STACK_CUT_NO_RULE = 5,  /**< Cut: no unwind rule and no valid frame pointer. */
    /** Cut: the stack or its rules are garbage or unreadable. */
    PERFATTACH_STACK_CUT_BAD_FRAME = 6,
    /** Cut: it continues in a stack that was not copied, such as a goroutine's. */
    PERFATTACH_STACK_CUT_OTHER_STACK = 7,
    /** In a wall-clock profile: the thread's time is known, but no user stack was taken of it. */
    PERFATTACH_STACK_UNSAMPLED = 8,
    PERFATTACH_STACK_UNSTATED = 9,     /**< It was read from a file, which does not say. */
    PERFATTACH_STACK_CUT_UNSTATED = 10 /**< Cut: the file that it was read from does not say why. */
};

/** What a thread was doing. They are bits, so that options can have several. */
enum perfattach_thread_state {
    PERFATTACH_THREAD_RUNNING = 1 << 0,  /**< It was on a CPU. */
    PERFATTACH_THREAD_RUNNABLE = 1 << 1, /**< It was waiting for a CPU, or throttled by a quota. */
    PERFATTACH_THREAD_BLOCKED = 1 << 2   /**< It was waiting for something else, or stopped. */
};

/** The output formats. */
enum perfattach_format {
    PERFATTACH_FORMAT_PPROF = 0,  /**< Gzipped protobuf, for `go tool pprof`, Parca, Pyroscope. */
    PERFATTACH_FORMAT_FOLDED = 1, /**< Lines of `comm;root;...;leaf count`. */
    PERFATTACH_FORMAT_JSON = 2,   /**< An array of stacks, in ascending order of count. */
    PERFATTACH_FORMAT_SVG = 3,    /**< A self-contained, interactive flame graph. */
    /** An `ExportProfilesServiceRequest` of OpenTelemetry's protocol 1.11, in protobuf. */
    PERFATTACH_FORMAT_OTLP = 4,
    PERFATTACH_FORMAT_SPEEDSCOPE = 5, /**< speedscope's JSON, with a lane for each thread. */
    /** Folded stacks in which every frame that is not native has a suffix, such as `_[k]`. */
    PERFATTACH_FORMAT_ANNOTATED = 6
};

/** Bits of perfattach_profile_info::flags. */
enum perfattach_profile_flag {
    /** Samples stand for different numbers of events, so outputs use weights and not counts. */
    PERFATTACH_PROFILE_WEIGHTED = 1 << 0,
    /** The caller may not sample kernel mode, so time in the kernel is not in the profile. */
    PERFATTACH_PROFILE_KERNEL_DROPPED = 1 << 1,
    /** Weights are wall-clock time, and each thread's add up to the time that it existed. */
    PERFATTACH_INFO_FLAG_WALL = 1 << 2,
    /** Waits were found by polling, so runnable time has no stacks. A note says what else lacks. */
    PERFATTACH_INFO_FLAG_POLLED = 1 << 3,
    PERFATTACH_INFO_FLAG_TIMELINE = 1 << 4,   /**< It has each sample's time. */
    PERFATTACH_INFO_FLAG_COMPARISON = 1 << 5, /**< It is from perfattach_profile_compare(). */
    /** Its counts came from folded stacks, which do not say whether they are samples or weights. */
    PERFATTACH_INFO_FLAG_UNKNOWN_UNIT = 1 << 6
};

/** A profile's size, sample totals and losses. `taken` is `reported` plus `lost`. */
struct perfattach_profile_info {
    const char *event;    /**< The name of the sampled event; of several, the first. */
    const char *unit;     /**< The unit of weights: `ns` for the clocks, else "". */
    uint64_t time_ns;     /**< When it began, in nanoseconds since the Unix epoch. */
    uint64_t duration_ns; /**< For how long the profiler was running. */
    uint64_t period;      /**< The events per sample; their mean, if it is weighted. */
    uint64_t taken;       /**< The samples that passed the filter. */
    uint64_t reported;    /**< The sum of the stacks' counts. */
    uint64_t weight;      /**< The sum of the stacks' weights. */
    uint64_t lost;        /**< All lost samples. A note explains any cause but the next two. */
    uint64_t lost_buffer; /**< Of those: the kernel's buffer was full. */
    uint64_t lost_memory; /**< Of those: the memory budget was used up. */
    /**
     * Events that were counted but led to no sample: the kernel skipped or throttled the sample, or
     * a thread ended within a period. The BPF source reports this for all work on the CPUs, before
     * the filter. In a wall-clock profile, it is the weight of the #PERFATTACH_STACK_UNSAMPLED
     * stacks.
     */
    uint64_t unsampled;
    uint32_t stacks;      /**< The number of distinct stacks. */
    uint32_t notes;       /**< The number of notes. */
    uint32_t source;      /**< The #perfattach_source of its samples. */
    uint32_t stack_bytes; /**< The most user stack that was copied per sample. */
    uint32_t flags;       /**< #perfattach_profile_flag bits. */
    uint32_t reserved;    /**< Zero. */
    /** When it ended. While the profiler runs on, that is exactly when the next profile begins. */
    uint64_t end_ns;
    uint64_t lost_labels; /**< Reported samples that may lack their labels. A note says why. */
    uint64_t timeline;    /**< The number of samples whose times it has. */
    const char *title;    /**< What was profiled, such as `process 42 (nginx)`. */
    size_t value_types;   /**< The number of its value types. */
};

/** What one number of each stack measures. */
struct perfattach_value_type {
    const char *name; /**< `samples`, `wall`, an event's name, or what a file calls it. */
    const char *unit; /**< `ns`, "" for a count, or what a file says, such as `bytes`. */
    uint64_t total;   /**< The sum over all stacks. */
};

/** Bits of perfattach_stack::flags. */
enum perfattach_stack_flag {
    PERFATTACH_STACK_FLAG_CUT = 1 << 0, /**< Some of its callers are missing; `end` says why. */
    /** Its thread never ran during the profile, except to start or to end. */
    PERFATTACH_STACK_FLAG_IDLE_THREAD = 1 << 1,
    /** Its `comm` started a folded line, where other programs put the outermost function. */
    PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION = 1 << 2
};

/** One distinct stack of one thread. */
struct perfattach_stack {
    const char *comm;         /**< The thread's name. */
    const char *cgroup;       /**< Its cgroup's path below the cgroup mount, or "". */
    const char *container_id; /**< The container's id, where that path shows one, or "". */
    const char *executable;   /**< The path of its process's program, or "". */
    uint64_t count;           /**< The number of samples. */
    uint64_t weight;          /**< The sum of their periods, or wall-clock nanoseconds. */
    uint64_t mount_namespace; /**< The id of its mount namespace, or 0. */
    uint64_t cgroup_id;       /**< The id of its cgroup, or 0. */
    int32_t pid;              /**< 0 for the idle task, or outside the pid namespace. */
    int32_t tid;              /**< 0 likewise, and where threads are merged. */
    uint32_t kernel_frames;   /**< The number of its kernel frames, which come first. */
    uint32_t user_frames;     /**< The number of its user frames. */
    uint32_t labels;          /**< The number of labels on it. */
    uint32_t end;             /**< A #perfattach_stack_end. */
    uint32_t flags;           /**< #perfattach_stack_flag bits. */
    uint32_t state;           /**< A #perfattach_thread_state. */
};

/**
 * Bits of perfattach_frame::flags. A frame has at most one of the kinds `KERNEL`, `JIT` and
 * `INTERPRETED`. With none it is native: compiled ahead of time.
 */
enum perfattach_frame_flag {
    PERFATTACH_FRAME_KERNEL = 1 << 0,  /**< It is in the kernel. */
    PERFATTACH_FRAME_INLINED = 1 << 1, /**< It was inlined into the next frame, at its address. */
    PERFATTACH_FRAME_JIT = 1 << 2,     /**< Its code was compiled as the process ran. */
    PERFATTACH_FRAME_INTERPRETED = 1 << 3 /**< An interpreter was running its bytecode. */
};

/** One frame. With no `function`, outputs show its file and `file_offset` minus `offset`. */
struct perfattach_frame {
    const char *function; /**< The demangled name, or "". */
    const char *file;     /**< The binary's path, `[kernel]`, `[vdso]`, `[MODULE]`, or "". */
    const char *build_id; /**< The binary's build id in hexadecimal, or "". */
    /** For Go, Python and Java, or with #PERFATTACH_PROFILE_SOURCE_LINES; else "". */
    const char *source_file;
    /** The instruction or return address. 0 in Python and Java, and by default in the kernel. */
    uint64_t address;
    uint64_t offset;      /**< From the start of the function, if that is known; else 0. */
    uint64_t file_offset; /**< From the start of the file; without a file, the address. */
    uint32_t line;        /**< The line in `source_file`, or 0. */
    uint32_t flags;       /**< #perfattach_frame_flag bits. */
    const char *runtime;  /**< What runs its code, if that is known: `cpython` or `jvm`; else "". */
    size_t reserved;      /**< Zero. */
};

/** A label of a thread, a goroutine, a mount namespace or a cgroup. */
struct perfattach_label {
    const char *key;   /**< Its key. */
    const char *value; /**< Its value. */
};

/** One sample of a timeline. */
struct perfattach_sample {
    /** When it was taken, in nanoseconds since the Unix epoch. For a wait, that is its end. */
    uint64_t time_ns;
    uint64_t weight;   /**< Its part of its stack's weight. */
    uint32_t stack;    /**< Its stack's index in the order of perfattach_profile_get_stacks(). */
    uint32_t reserved; /**< Zero. */
};

/**
 * @brief Returns a profile's size, sample totals and losses.
 * @param profile The profile.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_profile_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_get_info(const struct perfattach_profile *profile,
                                struct perfattach_profile_info *info, size_t info_size,
                                struct perfattach_error *error);

/**
 * @brief Returns the profile's notes, such as why kernel frames lack names.
 * @param profile The profile.
 * @param[out] notes The caller's array. Each note has a reason, the cause and the remedy.
 * @param capacity The number of elements in the array.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of notes, or a negative errno.
 */
int perfattach_profile_get_notes(const struct perfattach_profile *profile,
                                 struct perfattach_error *notes, size_t capacity,
                                 struct perfattach_error *error);

/**
 * @brief Returns every stack, the one with the highest count, or wall-clock time, first.
 * @param profile The profile.
 * @param[out] stacks The caller's array.
 * @param capacity The number of elements in the array.
 * @param stack_size `sizeof(struct perfattach_stack)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of stacks, or a negative errno.
 */
int perfattach_profile_get_stacks(const struct perfattach_profile *profile,
                                  struct perfattach_stack *stacks, size_t capacity,
                                  size_t stack_size, struct perfattach_error *error);

/**
 * @brief Returns a stack's frames, leaf first: kernel frames, and then user frames.
 * @param profile The profile.
 * @param stack The stack's index in the order of perfattach_profile_get_stacks().
 * @param[out] frames The caller's array.
 * @param capacity The number of elements in the array.
 * @param frame_size `sizeof(struct perfattach_frame)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of frames, or a negative errno.
 */
int perfattach_profile_get_frames(const struct perfattach_profile *profile, uint32_t stack,
                                  struct perfattach_frame *frames, size_t capacity,
                                  size_t frame_size, struct perfattach_error *error);

/**
 * @brief Returns a profile's value types: the samples, the first event, and then the wall-clock
 * time or the other events.
 * @param profile The profile.
 * @param[out] types The caller's array.
 * @param capacity The number of elements in the array.
 * @param type_size `sizeof(struct perfattach_value_type)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of value types, or a negative errno.
 */
int perfattach_profile_get_value_types(const struct perfattach_profile *profile,
                                       struct perfattach_value_type *types, size_t capacity,
                                       size_t type_size, struct perfattach_error *error);

/**
 * @brief Returns a stack's values, one for each value type.
 * @param profile The profile.
 * @param stack The stack's index in the order of perfattach_profile_get_stacks().
 * @param[out] values The caller's array.
 * @param capacity The number of elements in the array.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of values, or a negative errno.
 */
int perfattach_profile_get_values(const struct perfattach_profile *profile, uint32_t stack,
                                  uint64_t *values, size_t capacity,
                                  struct perfattach_error *error);

/**
 * @brief Returns the labels on a stack, in the order of their keys.
 * @param profile The profile.
 * @param stack The stack's index in the order of perfattach_profile_get_stacks().
 * @param[out] labels The caller's array.
 * @param capacity The number of elements in the array.
 * @param label_size `sizeof(struct perfattach_label)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of labels, or a negative errno.
 */
int perfattach_profile_get_labels(const struct perfattach_profile *profile, uint32_t stack,
                                  struct perfattach_label *labels, size_t capacity,
                                  size_t label_size, struct perfattach_error *error);

/**
 * @brief Returns the samples in time order. There are none without #PERFATTACH_INFO_FLAG_TIMELINE.
 * @param profile The profile.
 * @param[out] samples The caller's array.
 * @param capacity The number of elements in the array.
 * @param sample_size `sizeof(struct perfattach_sample)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of samples, or a negative errno.
 */
int perfattach_profile_get_timeline(const struct perfattach_profile *profile,
                                    struct perfattach_sample *samples, size_t capacity,
                                    size_t sample_size, struct perfattach_error *error);

/**
 * @brief Writes a profile to a file descriptor. A closed pipe is `-EPIPE`, and raises no signal.
 * @param profile The profile.
 * @param format A #perfattach_format.
 * @param fd Where to write. It stays open.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_write(const struct perfattach_profile *profile, uint32_t format, int fd,
                             struct perfattach_error *error);

/**
 * @brief Writes a profile to memory.
 * @param profile The profile.
 * @param format A #perfattach_format.
 * @param[out] data The bytes, and a NUL after them. They belong to the profile, and last until it
 *     is closed.
 * @param[out] size The number of bytes, without the NUL.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_render(const struct perfattach_profile *profile, uint32_t format,
                              const char **data, size_t *size, struct perfattach_error *error);

/**
 * @brief Frees a profile, its strings and what was rendered from it.
 * @param profile The profile, or NULL.
 */
void perfattach_profile_close(struct perfattach_profile *profile);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
