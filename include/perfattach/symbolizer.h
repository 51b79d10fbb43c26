/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Naming the addresses of a process, a file or the kernel.
 */
#ifndef PERFATTACH_SYMBOLIZER_H
#define PERFATTACH_SYMBOLIZER_H

#include <perfattach/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-symbolizer Symbolizer
 * @{
 */

/** Names addresses as a profiler does, and keeps what it has read for later calls. */
struct perfattach_symbolizer;

/** The frames and notes from one call. It does not depend on its symbolizer. */
struct perfattach_names;

/** The most addresses in one call. */
#define PERFATTACH_SYMBOLIZER_MAX_ADDRESSES 1048576

/** Bits of perfattach_symbolizer_opts::flags. */
enum perfattach_symbolizer_flag {
    /** Read no DWARF, so that only Go has source lines and inlined frames. */
    PERFATTACH_SYMBOLIZER_NO_LINES = 1 << 0
};

/** Options of perfattach_symbolizer_open(). */
struct perfattach_symbolizer_opts {
    uint32_t size;  /**< `sizeof(struct perfattach_symbolizer_opts)`. */
    uint32_t flags; /**< #perfattach_symbolizer_flag bits. */
    /** The most memory that it uses, besides the results: at least 4 MiB; 0 is 256 MiB. */
    uint64_t memory_budget;
    uint32_t
        timeout_ms;    /**< A call that takes longer, as on a file that hangs, fails; 0 is 60 s. */
    uint32_t reserved; /**< Zero. */
};

/** Whose addresses they are. */
enum perfattach_address_space {
    /** The process `pid`, as it is now. Kernel addresses among them are named too. */
    PERFATTACH_ADDRESSES_PROCESS = 0,
    PERFATTACH_ADDRESSES_FILE_OFFSETS = 1, /**< Offsets in the file `path`. */
    /** Addresses in the tables of the file `path`, as `nm` prints them. */
    PERFATTACH_ADDRESSES_FILE_VIRTUAL = 2,
    PERFATTACH_ADDRESSES_KERNEL = 3 /**< The running kernel, its modules and BPF programs. */
};

/** Bits of perfattach_name_opts::flags. */
enum perfattach_name_flag {
    /**
     * They are one stack, leaf first. So all but the first of the kernel's and of the user's are
     * return addresses, which are named by the call before them.
     */
    PERFATTACH_NAME_STACK = 1 << 0,
    PERFATTACH_NAME_RETURNS = 1 << 1 /**< All of them are return addresses. */
};

/** Options of perfattach_symbolizer_name(). NULL, or `size` alone, is the calling process. */
struct perfattach_name_opts {
    uint32_t size;        /**< `sizeof(struct perfattach_name_opts)`. */
    uint32_t flags;       /**< #perfattach_name_flag bits. */
    uint32_t space;       /**< A #perfattach_address_space. */
    int32_t pid;          /**< The process, or one of its threads; 0 is the caller. */
    const char *path;     /**< The file. Other spaces refuse it. */
    const char *reserved; /**< NULL. */
};

/**
 * @brief Opens a symbolizer. One serves any number of processes and files.
 * @param opts Its budget, or NULL.
 * @param[out] symbolizer The new symbolizer, for perfattach_symbolizer_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_symbolizer_open(const struct perfattach_symbolizer_opts *opts,
                               struct perfattach_symbolizer **symbolizer,
                               struct perfattach_error *error);

/**
 * @brief Names addresses, which may be in any order.
 *
 * Each call reads a process's mappings again. For ten seconds after such a call, even one with no
 * addresses, the process can still be named if it has exited.
 *
 * @param symbolizer The symbolizer.
 * @param addresses The addresses.
 * @param count The number of addresses.
 * @param opts Whose they are, or NULL.
 * @param[out] names The result, for perfattach_names_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of frames, or a negative errno.
 */
int perfattach_symbolizer_name(struct perfattach_symbolizer *symbolizer, const uint64_t *addresses,
                               size_t count, const struct perfattach_name_opts *opts,
                               struct perfattach_names **names, struct perfattach_error *error);

/**
 * @brief Frees a symbolizer, and closes its files. In a forked child every other call fails.
 * @param symbolizer The symbolizer, or NULL. No other call on it may be under way.
 */
void perfattach_symbolizer_close(struct perfattach_symbolizer *symbolizer);

/**
 * @brief Returns the frames, in the order of the addresses.
 *
 * Each address has its inlined frames, innermost first, and then one frame without
 * #PERFATTACH_FRAME_INLINED. That frame's function is "" if the address has no name.
 *
 * @param names The result. The frames' strings last until it is closed.
 * @param[out] frames The caller's array.
 * @param capacity The number of elements in the array.
 * @param frame_size `sizeof(struct perfattach_frame)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of frames, or a negative errno.
 */
int perfattach_names_get_frames(const struct perfattach_names *names,
                                struct perfattach_frame *frames, size_t capacity, size_t frame_size,
                                struct perfattach_error *error);

/**
 * @brief Says why some addresses lack names, and the remedies.
 * @param names The result.
 * @param[out] notes The caller's array. 16 elements are enough.
 * @param capacity The number of elements in the array.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of notes, or a negative errno.
 */
int perfattach_names_get_notes(const struct perfattach_names *names, struct perfattach_error *notes,
                               size_t capacity, struct perfattach_error *error);

/**
 * @brief Frees a result and its strings.
 * @param names The result, or NULL.
 */
void perfattach_names_close(struct perfattach_names *names);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
