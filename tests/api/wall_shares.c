/* SPDX-License-Identifier: MIT */
/* A wall-clock profile's shares, beside what the thread itself has measured. */
#include "support/waits.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#define KEPT __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int requests[2];
static int answers[2];
static volatile int calls; /* Counted after each call, so that none becomes a jump. */

static void sleep_for(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

static void spin_for(long microseconds) {
    for (const double began = seconds_now();
         (seconds_now() - began) * 1e6 < (double)microseconds;) {
    }
}

static void ask_partner(char request) {
    must(write(requests[1], &request, 1) == 1 && read(answers[0], &request, 1) == 1);
}

static void *answer_requests(void *unused) {
    for (char request = 0; read(requests[0], &request, 1) == 1;) {
        if (request == 'l') {
            pthread_mutex_lock(&lock);
        } else {
            spin_for(20);
        }
        must(write(answers[1], &request, 1) == 1);
        if (request == 'l') {
            sleep_for(3000);
            pthread_mutex_unlock(&lock);
        }
    }
    return unused;
}

KEPT static void phase_compute(void) {
    spin_for(15000);
    calls++;
}

KEPT static void phase_short_sleeps(void) {
    for (int i = 0; i < 500; i++) {
        sleep_for(20);
    }
    calls++;
}

KEPT static void phase_long_sleep(void) {
    sleep_for(25000);
    calls++;
}

KEPT static void phase_lock(void) {
    for (int i = 0; i < 5; i++) {
        ask_partner('l');
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    calls++;
}

KEPT static void phase_pipe(void) {
    for (int i = 0; i < 400; i++) {
        ask_partner('p');
    }
    calls++;
}

static struct phase {
    const char *name;
    void (*run)(void);
    double elapsed;
    double blocked;
} phases[] = {{"phase_compute", phase_compute},
              {"phase_short_sleeps", phase_short_sleeps},
              {"phase_long_sleep", phase_long_sleep},
              {"phase_lock", phase_lock},
              {"phase_pipe", phase_pipe}};

/* Unlike schedstat, the thread's clock is up to date between ticks. */
static double seconds_not_blocked(void) {
    struct timespec ran;
    must(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran) == 0);
    return (double)ran.tv_sec + ((double)ran.tv_nsec / 1e9) + scheduled_so_far(gettid()).runnable;
}

static void go_through_phases(long seconds) {
    /* With the usual slack a sleep takes 70 us. A poll that shares its CPU needs that long. */
    if (tested_source == PERFATTACH_SOURCE_BPF) {
        prctl(PR_SET_TIMERSLACK, 1);
    }
    for (const double end = seconds_now() + (double)seconds; seconds_now() < end;) {
        for (struct phase *phase = phases; phase < phases + LENGTH(phases); phase++) {
            const double not_blocked = seconds_not_blocked();
            const double began = seconds_now();
            phase->run();
            const double elapsed = seconds_now() - began;
            phase->elapsed += elapsed;
            phase->blocked += elapsed - (seconds_not_blocked() - not_blocked);
        }
    }
}

static void check_shares(void) {
    pthread_t partner;
    must(pipe(requests) == 0 && pipe(answers) == 0);
    must(pthread_create(&partner, NULL, answer_requests, NULL) == 0);
    struct target *thread = spawn_thread(NULL);
    const pid_t tid = id_of(thread);
    for (size_t i = 0; i < LENGTH(phases); i++) {
        phases[i].elapsed = phases[i].blocked = 0;
    }
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_THREAD(tid), WALL, .sample_hz = 499, .stack_bytes = 8192));
    const uint64_t samples = tested_source == PERFATTACH_SOURCE_BPF ? 3000 : 1200;
    wait_until((run_on(thread, go_through_phases, 1), progress_of(profiler).reported >= samples));
    const struct profile *profile = take(profiler);
    close(requests[1]);
    pthread_join(partner, NULL);
    close(requests[0]);
    close(answers[0]);
    close(answers[1]);

    const bool is_polled = (profile->info.flags & PERFATTACH_INFO_FLAG_POLLED) != 0;
    const double margin = (is_polled ? 0.05 : 0.03) * duration_of(profile);
    for (const struct phase *phase = phases; phase < phases + LENGTH(phases); phase++) {
        assert_close(seconds_in(profile, BLOCKED, .through = phase->name), phase->blocked, margin);
        if (!is_polled) {
            assert_close(seconds_in(profile, ANY_STATE, .through = phase->name), phase->elapsed,
                         margin);
        }
    }
}

TEST(waits_from_microseconds_up_get_their_shares) {
    use_source(PERFATTACH_SOURCE_BPF);
    check_shares();
}

TEST(so_they_do_for_an_ordinary_user) {
    run_as_user(check_shares);
}
