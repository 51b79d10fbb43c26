/* SPDX-License-Identifier: MIT */
#include "allocator.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

atomic_long allocations;
atomic_long failing_allocation;
atomic_long blocks_in_use;

#if OWNS_MALLOC
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static bool grant(void) {
    if (++allocations == failing_allocation) {
        errno = ENOMEM;
        return false;
    }
    return true;
}

static void *counted(void *block) {
    blocks_in_use += block != NULL;
    return block;
}

void *malloc(size_t size) {
    return grant() ? counted(__libc_malloc(size)) : NULL;
}

void *calloc(size_t count, size_t size) {
    return grant() ? counted(__libc_calloc(count, size)) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return grant() ? counted(__libc_memalign(alignment, size)) : NULL;
}

void *realloc(void *block, size_t size) {
    if (size != 0 && !grant()) {
        return NULL;
    }
    blocks_in_use -= block != NULL;
    return counted(__libc_realloc(block, size));
}

void free(void *block) {
    blocks_in_use -= block != NULL;
    __libc_free(block);
}
#else
/* A sanitizer owns malloc, and calls this if the program defines it. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
    (void)block;
    (void)size;
    allocations++;
}
#endif
