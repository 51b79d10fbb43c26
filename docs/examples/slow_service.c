/* SPDX-License-Identifier: MIT */
/* A service that is slow although it uses little CPU. docs/wall-clock.md finds out why. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

#ifndef SECONDS
#define SECONDS 30
#endif

enum { WORKERS = 4, SPARE_WORKERS = 8 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static long served;

KEPT static void compute(long steps) {
    for (volatile long step = 0; step < steps; step++) {
    }
}

/* Stands for a write to a slow disk or to another machine. */
KEPT static void write_audit_log(void) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

KEPT static void update_table(void) {
    pthread_mutex_lock(&table_lock);
    write_audit_log();
    served++;
    pthread_mutex_unlock(&table_lock);
    compute(1000);
}

static void *serve_requests(void *unused) {
    for (const time_t end = time(NULL) + SECONDS; time(NULL) < end;) {
        compute(500000);
        update_table();
    }
    return unused;
}

static void *wait_for_work(void *unused) {
    pause();
    return unused;
}

int main(void) {
    pthread_t threads[WORKERS + SPARE_WORKERS];
    for (int i = 0; i < WORKERS + SPARE_WORKERS; i++) {
        if (pthread_create(&threads[i], NULL, i < WORKERS ? serve_requests : wait_for_work, NULL)) {
            return 1;
        }
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
    }
    return printf("served %ld requests\n", served) < 0;
}
