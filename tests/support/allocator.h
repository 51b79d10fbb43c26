/* SPDX-License-Identifier: MIT */
/* Counting allocations on every thread, and failing one. Add allocator.c to the program's sources.
 */
#ifndef TESTS_SUPPORT_ALLOCATOR_H
#define TESTS_SUPPORT_ALLOCATOR_H

#include <stdatomic.h>

#ifdef __has_feature
#define CLANG_SANITIZES (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define CLANG_SANITIZES 0
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || CLANG_SANITIZES
#define OWNS_MALLOC 0
#else
#define OWNS_MALLOC 1
#endif

extern atomic_long allocations;

/* These two work only with OWNS_MALLOC. The allocation that reaches this count fails. */
extern atomic_long failing_allocation;
extern atomic_long blocks_in_use;

#endif
