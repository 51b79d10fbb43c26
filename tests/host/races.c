/* SPDX-License-Identifier: MIT */
/* Every call on one handle from several threads at once. `./dev test threads` runs it under TSan.
 */
#include "lives.h"

#include <sys/stat.h>

enum { CALLERS = 3, ROUNDS = 25, MILLISECOND = 1000000 };

static void call_together(void *(*caller)(void *), void *handle) {
    pthread_t threads[CALLERS];
    /* The callers' own arrays would fill musl's default stack. */
    pthread_attr_t attributes;
    must(pthread_attr_init(&attributes) == 0 &&
         pthread_attr_setstacksize(&attributes, 2 << 20) == 0);
    for (size_t i = 0; i < CALLERS; i++) {
        must(pthread_create(&threads[i], &attributes, caller, handle) == 0);
    }
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void *do_nothing(void *unused) {
    return unused;
}

/* The sanitizer starts a thread of its own beside the first, which would look like a leak. */
__attribute__((constructor)) static void start_first_threads(void) {
    call_together(do_nothing, NULL);
}

static struct firings *programs;

static void inspect_set(struct perf_set *set) {
    struct perf_set_info info;
    struct perf_set_event events[2];
    struct perf_set_group groups[1];
    struct perf_set_cpu cpus[CPU_SETSIZE];
    struct perf_set_fd fds[CPU_SETSIZE];
    struct perfattach_error why;
    must(perf_set_get_info(set, &info, sizeof info, NULL) == 0);
    must(perf_set_get_events(set, INTO(events), NULL) == 2);
    must(perf_set_get_groups(set, INTO(groups), NULL) == 1);
    must(perf_set_get_cpus(set, INTO(cpus), NULL) >= 0);
    must(perf_set_explain(set, 0, &why, NULL) >= 0);
    const int count = perf_set_get_fds(set, 0, INTO(fds), NULL);
    must(count > 0);
    for (int i = 0; i < count; i++) {
        close(fds[i].fd);
    }
}

static void *call_set(void *set) {
    for (int round = 0; round < ROUNDS; round++) {
        struct perf_set_count rows[2 * CPU_SETSIZE];
        struct perfattach_error error;
        must(perf_set_start(set, NULL) == 0);
        must(perf_set_attach_bpf(set, bpf_program__fd(programs->progs.on_sample), NULL, &error) ==
                 0 ||
             error.reason == PERFATTACH_REASON_ATTACHED);
        must(perf_set_fill_map(set, 1, bpf_map__fd(programs->maps.counters), NULL) > 0);
        must(perf_set_group_read(set, 0, INTO(rows), NULL) == 2);
        must(perf_set_group_read_per_cpu(set, 0, INTO(rows), NULL) >= 2);
        must(perf_set_group_delta(set, 0, INTO(rows), NULL) == 2);
        must(perf_set_group_delta_per_cpu(set, 0, INTO(rows), NULL) >= 2);
        inspect_set(set);
        must(perf_set_refresh(set, NULL) >= 0);
        must(perf_set_reset(set, NULL) == 0);
        must(perf_set_detach_bpf(set, 0, &error) == 0 ||
             error.reason == PERFATTACH_REASON_NOT_ATTACHED);
        must(perf_set_stop(set, NULL) == 0);
    }
    return NULL;
}

TEST(on_a_set) {
    programs = load_programs(0);
    call_together(call_set, open_set("{cpu-clock,faults}",
                                     SYSTEM(.flags = PERF_SET_WATCH_CPUS, .sample_hz = 49)));
}

static struct perfattach_symbolizer *symbolizer;

static void *call_stream(void *stream) {
    for (int round = 0; round < ROUNDS; round++) {
        struct perfattach_record records[16];
        struct perfattach_stream_info info;
        struct perfattach_names *names = NULL;
        must(perfattach_stream_start(stream, NULL) == 0);
        touch_pages(TOUCHES);
        const int count = perfattach_stream_read(stream, INTO(records), NULL, 0, 1, NULL);
        must(count >= 0 && perfattach_stream_get_info(stream, &info, sizeof info, NULL) == 0);
        must(perfattach_symbolizer_name(symbolizer, &records[0].ip, count > 0, NULL, &names,
                                        NULL) >= 0);
        perfattach_names_close(names);
        must(round % 8 != 0 || perfattach_stream_stop(stream, NULL) == 0);
    }
    return NULL;
}

TEST(on_a_stream_and_a_symbolizer) {
    struct stream *stream =
        open_stream("faults", PROCESS(), STREAM(.delay_ms = 1, .buffer_bytes = 1 << 12));
    assert_ok(perfattach_symbolizer_open(NULL, &symbolizer, &failure));
    call_together(call_stream, stream->handle);
    perfattach_symbolizer_close(symbolizer);
}

static void *call_profile(void *profile) {
    struct perfattach_profile_info info;
    struct perfattach_error notes[16];
    struct perfattach_frame frames[512];
    struct perfattach_label labels[1];
    must(perfattach_profile_get_info(profile, &info, sizeof info, NULL) == 0);
    must(perfattach_profile_get_notes(profile, notes, LENGTH(notes), NULL) >= 0);
    for (uint32_t stack = 0; stack < info.stacks; stack++) {
        must(perfattach_profile_get_frames(profile, stack, INTO(frames), NULL) >= 0);
        must(perfattach_profile_get_labels(profile, stack, INTO(labels), NULL) >= 0);
    }
    for (uint32_t format = 0; format <= PERFATTACH_FORMAT_ANNOTATED; format++) {
        const char *data = NULL;
        size_t size = 0;
        must(perfattach_profile_render(profile, format, &data, &size, NULL) == 0 && !data[size]);
    }
    return NULL;
}

static void *call_profiler(void *profiler) {
    for (int round = 0; round < ROUNDS; round++) {
        struct perfattach_profile *profile = NULL;
        struct perfattach_profiler_info info;
        must(perfattach_profiler_start(profiler, NULL) == 0);
        must(perfattach_profiler_label_cgroup(profiler, "/", "key", "a", NULL) == 0);
        must(perfattach_profiler_label_namespace(profiler, 1, "key", "b", NULL) == 0);
        usleep(2000);
        must(perfattach_profiler_get_info(profiler, &info, sizeof info, NULL) == 0);
        must(perfattach_profiler_take(profiler, &profile, NULL) == 0);
        perfattach_profile_close(profile);
        must(round % 8 != 0 || perfattach_profiler_stop(profiler, NULL) == 0);
    }
    return NULL;
}

TEST_SOURCES(on_a_profiler_and_on_its_profile) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    ask(worker, "touch %d", TOUCHES);
    call_together(call_profile, take(profiler)->handle);
    tell(worker, "run 100 touch 10");
    call_together(call_profiler, profiler);
    assert_true(has_finished(worker, PATIENCE_SECONDS * 1000));
}

static void *call_labels(void *profiler) {
    const struct perfattach_label label = {"key", "value"};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t id = 0;
        struct perfattach_profiler_info info;
        must(perfattach_labels_open(&label, 1, sizeof label, &id, NULL) == 0);
        apply_labels((long)id);
        touch(1);
        for (long change = 0; change <= 100; change++) {
            apply_labels(change % 2 * (long)id);
        }
        perfattach_labels_close(id);
        must(perfattach_profiler_get_info(profiler, &info, sizeof info, NULL) == 0);
    }
    return NULL;
}

TEST(on_labels) {
    use_source(PERFATTACH_SOURCE_RING);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_PROCESS(0), EACH_FAULT,
                 .flags = PERFATTACH_PROFILE_USER_ONLY | PERFATTACH_PROFILE_FRAME_POINTERS));
    call_together(call_labels, profiler);
    assert_true(samples_in(take(profiler), .labels = "key=value") > 0);
}

static const char *root;
static struct perfattach_snapshot *snapshot;

static void *call_meter(void *meter) {
    char cgroup[256];
    (void)snprintf(cgroup, sizeof cgroup, "%s/%d", root, gettid());
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uint32_t flags = round % 8;
        struct perf_set_count rows[CPU_SETSIZE];
        struct perf_set_event events[1];
        struct perfattach_cgroup cgroups[CALLERS * ROUNDS];
        struct perfattach_meter_info info;
        struct perfattach_snapshot_info size;
        struct perfattach_error why;
        must(perfattach_meter_start(meter, NULL) == 0 && mkdir(cgroup, 0700) == 0);
        must(perfattach_meter_read_totals(meter, flags, INTO(rows), NULL, NULL) > 0);
        must(perfattach_meter_read_cgroups(meter, flags, snapshot, NULL) > 0);
        must(perfattach_snapshot_get_info(snapshot, &size, sizeof size, NULL) == 0);
        must(perfattach_snapshot_get_cgroups(snapshot, INTO(cgroups), NULL) > 0);
        must(perfattach_snapshot_get_counts(snapshot, INTO(rows), &why) > 0 ||
             why.reason == PERFATTACH_REASON_CAPACITY);
        must(perfattach_meter_get_info(meter, &info, sizeof info, NULL) == 0);
        must(perfattach_meter_get_events(meter, INTO(events), NULL) == 1);
        must(perfattach_meter_explain(meter, 0, &why, NULL) >= 0);
        must(rmdir(cgroup) == 0 && (round % 8 != 0 || perfattach_meter_stop(meter, NULL) == 0));
    }
    return NULL;
}

TEST_EACH_METHOD(on_a_meter_and_on_its_snapshot) {
    root = make_cgroup(NULL);
    struct perfattach_meter *meter =
        open_meter("faults", METER_OPTS(.root = root, .max_age_ns = MILLISECOND, .method = method));
    snapshot = read_cgroups(meter, 0)->snapshot;
    call_together(call_meter, meter);
}
