/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief What failed, why, and what to do about it.
 */
#ifndef PERFATTACH_ERROR_H
#define PERFATTACH_ERROR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-error Errors
 * @{
 */

/** The cause of an error. One errno can have many causes, so branch on this. */
enum perfattach_reason {
    PERFATTACH_REASON_NONE = 0,             /**< Nothing is wrong. */
    PERFATTACH_REASON_SYSTEM = 1,           /**< A failure with no specific reason; see `code`. */
    PERFATTACH_REASON_INVALID_ARGUMENT = 2, /**< A bad pointer, size, flag, index or option. */
    PERFATTACH_REASON_CAPACITY = 3,         /**< The caller's array is too small. */
    PERFATTACH_REASON_LIMIT = 4,            /**< The input is beyond a stated limit. */
    PERFATTACH_REASON_NO_MEMORY = 5,        /**< An allocation failed. */
    PERFATTACH_REASON_FD_LIMIT = 6,         /**< Too few file descriptors are left. */
    PERFATTACH_REASON_FORKED = 7,           /**< The handle belongs to a parent process. */
    PERFATTACH_REASON_SYNTAX = 8,        /**< An event string, a formula or a file is malformed. */
    PERFATTACH_REASON_UNKNOWN_EVENT = 9, /**< No event, PMU, term or symbol has this name. */
    PERFATTACH_REASON_UNSUPPORTED = 10,  /**< This machine cannot count the event as asked. */
    PERFATTACH_REASON_NO_PMU = 11,       /**< The machine has no hardware counters. */
    PERFATTACH_REASON_KERNEL_ONLY = 12,  /**< The event needs kernel mode, which is excluded. */
    PERFATTACH_REASON_GROUP_TOO_LARGE = 13, /**< The group does not fit on the PMU. */
    PERFATTACH_REASON_BUSY = 14,            /**< Others hold the counters or breakpoints. */
    PERFATTACH_REASON_PERMISSION = 15,      /**< A capability or a sysctl forbids the call. */
    PERFATTACH_REASON_SECCOMP = 16,         /**< A seccomp filter blocks the syscall. */
    PERFATTACH_REASON_OLD_KERNEL = 17,      /**< The kernel lacks a feature. */
    PERFATTACH_REASON_NOT_MOUNTED = 18,     /**< procfs, sysfs, tracefs or cgroupfs is missing. */
    PERFATTACH_REASON_SAMPLE_RATE = 19,     /**< The rate is above the kernel's limit. */
    PERFATTACH_REASON_BAD_CPU = 20,         /**< The CPU list is malformed or not online. */
    PERFATTACH_REASON_NO_TARGET = 21,       /**< The thread, process or cgroup does not exist. */
    PERFATTACH_REASON_BAD_PROGRAM = 22,     /**< The fd is not a suitable BPF program. */
    PERFATTACH_REASON_BAD_MAP = 23,         /**< The fd is not a suitable BPF map. */
    PERFATTACH_REASON_NEVER_FIRES = 24,     /**< The event would never run the program. */
    PERFATTACH_REASON_NOT_HONOURED = 25,    /**< The kernel would ignore the scope or cookie. */
    PERFATTACH_REASON_ATTACHED = 26,        /**< The event already has a program. */
    PERFATTACH_REASON_NOT_ATTACHED = 27,    /**< The event has no program. */
    PERFATTACH_REASON_IDLE = 28,            /**< The set or its target has not run. */
    PERFATTACH_REASON_GAP = 29,             /**< A CPU or thread went uncounted for a time. */
    PERFATTACH_REASON_CUT_OFF = 30          /**< The kernel ended the count of a running target. */
};

/** Size of perfattach_error::message, the terminating NUL included. */
#define PERFATTACH_MESSAGE_SIZE 512

/**
 * @brief The details of a failure. Its size never changes.
 *
 * The caller owns it and need not initialise it. A call that succeeds leaves it untouched.
 */
struct perfattach_error {
    int32_t code;    /**< A positive errno; the call returned its negation. */
    uint32_t reason; /**< A #perfattach_reason. */
    int32_t cpu;     /**< The CPU at fault, or -1. */
    int32_t event;   /**< The index of the event at fault, or -1. */
    /** What failed, why, and the remedy: one line of valid UTF-8 with no control characters. */
    char message[PERFATTACH_MESSAGE_SIZE];
    uint64_t reserved[6]; /**< Zero. */
};

/**
 * @brief Names a reason for logs and metrics.
 * @param reason A #perfattach_reason.
 * @return The enumerator's suffix in lower case, such as `no_pmu`, or `unknown`. Static storage.
 */
const char *perfattach_reason_name(uint32_t reason);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
