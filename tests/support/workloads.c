/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

volatile uint64_t watched_word;

/* Not instrumented, as a sanitizer's shadow memory would fault too. */
__attribute__((no_sanitize("address", "thread"))) void touch_pages(long pages) {
    enum { BATCH = 64 };
    const long page_size = sysconf(_SC_PAGESIZE);
    const size_t size = BATCH * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(memory != MAP_FAILED);
    /* It fails only where the kernel has no huge pages. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) {
        if (i % BATCH == 0) {
            must(madvise(memory, size, MADV_DONTNEED) == 0);
        }
        ((volatile char *)memory)[i % BATCH * page_size] = 1;
    }
    munmap(memory, size);
}

void call_getppid(long calls) {
    for (long i = 0; i < calls; i++) {
        syscall(SYS_getppid);
    }
}

void probed_function(void) {
    __asm__ volatile("nop");
}

void call_probed_function(long calls) {
    void (*volatile never_inlined)(void) = probed_function;
    for (long i = 0; i < calls; i++) {
        never_inlined();
    }
}

void write_watched_word(long writes) {
    for (long i = 0; i < writes; i++) {
        watched_word = i;
    }
}

void read_watched_word(long reads) {
    for (long i = 0; i < reads; i++) {
        (void)watched_word;
    }
}

static long thread_microseconds(void) {
    struct timespec used;
    must(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0);
    return (used.tv_sec * 1000000) + (used.tv_nsec / 1000);
}

void spin(long milliseconds) {
    const long end = thread_microseconds() + (milliseconds * 1000);
    while (thread_microseconds() < end) {
        for (volatile int i = 0; i < 10000; i++) {
        }
    }
}

void let_time_pass(void) {
    spin(1);
}

void let_ticks_pass(void) {
    struct timespec tick;
    must(clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0);
    usleep(3 * tick.tv_nsec / 1000);
}

void pin_to_cpu(long cpu) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    must(sched_setaffinity(0, sizeof only, &only) == 0);
}

void become_user(long uid) {
    must(setgroups(0, NULL) == 0 && setgid(uid) == 0 && setuid(uid) == 0);
    must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) == 0);
}
