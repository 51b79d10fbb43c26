/* SPDX-License-Identifier: MIT */
/* Two profilers and a meter watch processes and cgroups come and go, for SOAK_SECONDS. */
#include "lives.h"

#include <inttypes.h>
#include <linux/sched.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { USUAL_SECONDS = 6, CGROUPS_PER_ROUND = 4, PAUSE_MICROSECONDS = 50000 };

/* The kernel's own count for each recent process, by its cgroup's name. It includes a few faults
 * within exec that are no events. */
static uint64_t faults_by_rusage[1024];

static void run_in_new_cgroup(const char *root, long number) {
    char path[256];
    char command[32];
    (void)snprintf(path, sizeof path, "%s/%ld", root, number);
    (void)snprintf(command, sizeof command, "touch %d", TOUCHES);
    assert_return_code(mkdir(path, 0700), errno);
    const int cgroup = open(path, O_RDONLY | O_CLOEXEC);
    struct clone_args args = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup};
    const long child = syscall(SYS_clone3, &args, sizeof args);
    if (child == 0) {
        execl(number % 2 ? WORKER : TWIN, "worker", command, NULL);
        _exit(1);
    }
    close(cgroup);
    int status = -1;
    struct rusage used = {0};
    assert_true(child > 0 && wait4((pid_t)child, &status, 0, &used) == child && status == 0);
    faults_by_rusage[number % LENGTH(faults_by_rusage)] = used.ru_minflt + used.ru_majflt;
    wait_until(rmdir(path) == 0);
}

struct accounts {
    uint64_t taken[2];
    uint64_t lost[2];
    uint64_t faults_of_root;
    uint64_t faults_of_removed;
    long removed;
    long mixed;
    uint64_t faults_of_unmixed;
    uint64_t most_faults_of_mixed;
};

static void note_removed(const char *path, const struct perf_set_count *count,
                         struct accounts *accounts) {
    const long number = strtol(strrchr(path, '/') + 1, NULL, 10);
    const uint64_t most = faults_by_rusage[number % LENGTH(faults_by_rusage)];
    accounts->faults_of_removed += count->raw;
    accounts->removed++;
    if (count->flags & PERF_SET_COUNT_MIXED) {
        accounts->mixed++;
        accounts->most_faults_of_mixed += most;
    } else {
        assert_in_range(count->raw, TOUCHES, most);
        accounts->faults_of_unmixed += count->raw;
    }
}

static void take_all(struct perfattach_profiler *const profilers[2], struct perfattach_meter *meter,
                     struct accounts *accounts) {
    for (int i = 0; i < 2; i++) {
        struct profile *profile = take(profilers[i]);
        accounts->taken[i] += profile->info.taken;
        accounts->lost[i] += profile->info.lost;
        discard(profile);
    }
    struct reading *reading = read_cgroups(meter, 0);
    assert_int_equal(reading->info.overflowed, 0);
    for (uint32_t i = 0; i < reading->info.cgroups; i++) {
        if (reading->cgroups[i].flags & PERFATTACH_CGROUP_REMOVED) {
            note_removed(reading->cgroups[i].path, &reading->counts[i], accounts);
        } else if (!strchr(reading->cgroups[i].path + 1, '/')) {
            accounts->faults_of_root = reading->counts[i].raw;
        }
    }
    undo_now(reading);
}

struct usage {
    long heap;
    long resident;
    long fds;
};

static void note_peak(struct usage *peak) {
    const struct mallinfo2 heap = mallinfo2();
    const struct usage now = {
        (long)(heap.uordblks + heap.hblkhd) / 1024,
        strtol(strstr(read_file("/proc/self/status"), "RssAnon:") + strlen("RssAnon:"), NULL, 10),
        count_fds()};
    peak->heap = MAX(peak->heap, now.heap);
    peak->resident = MAX(peak->resident, now.resident);
    peak->fds = MAX(peak->fds, now.fds);
}

TEST(memory_and_descriptors_stay_flat_and_the_accounts_add_up) {
    const char *setting = getenv("SOAK_SECONDS");
    const double seconds = setting ? strtod(setting, NULL) : USUAL_SECONDS;
    const char *root = make_cgroup(NULL);
    /* The table is small, so that each of its places is used again and again. */
    struct perfattach_meter *meter =
        start_meter("faults", METER_OPTS(.root = root, .max_cgroups = 64));
    struct perfattach_profiler *profilers[2];
    for (int i = 0; i < 2; i++) {
        use_source(PERFATTACH_SOURCE_BPF + i);
        profilers[i] = start_profiler(PROFILER(OF_CGROUP(root), EACH_FAULT));
    }
    tested_source = PERFATTACH_SOURCE_AUTO;

    struct accounts accounts = {0};
    struct usage peaks[3] = {0};
    long made = 0;
    for (const double began = seconds_now();; usleep(PAUSE_MICROSECONDS)) {
        const size_t third = (size_t)(3 * (seconds_now() - began) / seconds);
        if (third >= LENGTH(peaks)) {
            break;
        }
        for (int i = 0; i < CGROUPS_PER_ROUND; i++) {
            run_in_new_cgroup(root, made++);
        }
        take_all(profilers, meter, &accounts);
        note_peak(&peaks[third]);
    }
    wait_until((take_all(profilers, meter, &accounts), accounts.removed == made));

    print_message("%ld processes and cgroups, %ld mixed, %" PRIu64 " faults; BPF took %" PRIu64
                  " and lost %" PRIu64 "; the ring took %" PRIu64 " and lost %" PRIu64 "\n",
                  made, accounts.mixed, accounts.faults_of_root, accounts.taken[0],
                  accounts.lost[0], accounts.taken[1], accounts.lost[1]);
    for (size_t i = 0; i < LENGTH(peaks); i++) {
        print_message("third %zu: at most %ld KiB of heap, %ld KiB resident, %ld descriptors\n",
                      i + 1, peaks[i].heap, peaks[i].resident, peaks[i].fds);
    }
    assert_true(accounts.faults_of_root > (uint64_t)made * TOUCHES);
    assert_int_equal(accounts.faults_of_removed, accounts.faults_of_root);
    assert_int_equal(accounts.taken[0], accounts.taken[1]);
    assert_in_range(accounts.mixed, 0, made / 4);
    assert_in_range(accounts.taken[0], accounts.faults_of_unmixed,
                    accounts.faults_of_unmixed + accounts.most_faults_of_mixed);
    /* The first third fills the caches. The BPF source also hears of others' processes. */
    assert_in_range(peaks[2].heap, 0, peaks[1].heap + 1024);
    assert_in_range(peaks[2].fds, 0, peaks[1].fds + 8);
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(peaks[2].resident, 0, peaks[1].resident + 4096);
#endif
}

/* As a service does: a set of labels for each request, and each profile written as OTLP. */
TEST(memory_stays_flat_while_every_request_has_new_labels) {
    const char *setting = getenv("SOAK_SECONDS");
    const double seconds = (setting ? strtod(setting, NULL) : USUAL_SECONDS) / 4;
    struct perfattach_profiler *profiler = start_profiler(PROFILER(
        OF_THREAD(0), SHORT_COPY, .sample_hz = 999, .flags = PERFATTACH_PROFILER_OPT_TIMELINE));
    struct usage peaks[3] = {0};
    uint64_t requests = 0;
    uint64_t samples = 0;
    uint64_t lost_labels = 0;
    for (size_t third = 0; third < LENGTH(peaks); third++) {
        /* The first third fills the log, and the memory for closed sets. */
        for (const double began = seconds_now(); seconds_now() - began < seconds / 3 ||
                                                 requests < 130000 || peaks[third].resident == 0;) {
            for (const uint64_t end = requests + 10000; requests < end; requests++) {
                char trace[33];
                (void)snprintf(trace, sizeof trace, "%032" PRIx64, requests);
                const struct perfattach_label labels[] = {{"span_id", trace + 16},
                                                          {"trace_id", trace}};
                uint64_t id = 0;
                must(perfattach_labels_open(labels, LENGTH(labels), sizeof *labels, &id, NULL) ==
                     0);
                apply_labels((long)id);
                seconds_now();
                apply_labels(0);
                perfattach_labels_close(id);
            }
            struct profile *profile = take(profiler);
            rendered(profile, PERFATTACH_FORMAT_OTLP);
            samples += profile->info.reported;
            lost_labels += profile->info.lost_labels;
            discard(profile);
            note_peak(&peaks[third]);
        }
        print_message("third %zu: at most %ld KiB of heap, %ld KiB resident\n", third + 1,
                      peaks[third].heap, peaks[third].resident);
    }
    print_message("%" PRIu64 " requests, %" PRIu64 " samples\n", requests, samples);
    assert_true(samples > 0 && lost_labels == 0);
    assert_in_range(peaks[2].heap, 0, peaks[1].heap + 1024);
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(peaks[2].resident, 0, peaks[1].resident + 4096);
#endif
}
