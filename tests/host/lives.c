/* SPDX-License-Identifier: MIT */
#include "lives.h"

static enum life chosen;
static struct firings *programs;
static const char *cgroup;
static struct target *member;

/* Makes the call unless an earlier one has failed. */
#define STEP(call) (result = result < 0 ? result : (call))

void prepare_life(enum life life) {
    chosen = life;
    if (life == A_SET) {
        require(NEEDS_TRACEPOINTS);
        programs = load_programs(0);
    } else if (life == A_STREAM) {
        require(NEEDS_COUNTING);
    } else if (life == A_BPF_PROFILER || life == A_RING_PROFILER) {
        use_source(life == A_BPF_PROFILER ? PERFATTACH_SOURCE_BPF : PERFATTACH_SOURCE_RING);
    } else {
        require(NEEDS_BPF);
        cgroup = make_cgroup(NULL);
        member = spawn_in(make_cgroup(cgroup));
    }
}

static int pause_for(void (*meanwhile)(void)) {
    if (meanwhile) {
        meanwhile();
    }
    return 0;
}

static bool is_whole(const struct perf_set_count *count) {
    return count->state == PERF_SET_STATE_EXACT && !(count->flags & PERF_SET_COUNT_PARTIAL);
}

static int live_as_set(void (*meanwhile)(void)) {
    struct perf_set *set = NULL;
    struct perf_set_count rows[3];
    const struct perf_set_opts *opts = SYSTEM(.flags = PERF_SET_WATCH_CPUS, .sample_hz = 49);
    int result = perf_set_open("{cpu-clock,faults}," GETPPID_TRACEPOINT, opts, &set, &failure);
    STEP(try_attach(set, programs->progs.on_sample, NULL));
    STEP(try_attach(set, programs->progs.on_tracepoint, ATTACH(.event = 2)));
    STEP(perf_set_fill_map(set, 1, bpf_map__fd(programs->maps.counters), &failure));
    STEP(perf_set_start(set, &failure));
    STEP(pause_for(meanwhile));
    touch_pages(TOUCHES);
    STEP(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    STEP(perf_set_detach_bpf(set, 0, &failure));
    STEP(perf_set_stop(set, &failure));
    perf_set_close(set);
    STEP(is_whole(&rows[1]));
    must(result < 1 || rows[1].value >= TOUCHES);
    return result;
}

/* With a symbolizer, which names the last sample of a touched page. */
static int live_as_stream(void (*meanwhile)(void)) {
    static struct perfattach_record records[4096];
    struct perfattach_stream *stream = NULL;
    struct perfattach_symbolizer *symbolizer = NULL;
    struct perfattach_names *names = NULL;
    struct perfattach_frame frames[1];
    const struct perfattach_symbolizer_opts opts = {.size = sizeof opts,
                                                    .flags = PERFATTACH_SYMBOLIZER_NO_LINES};

    int result = perfattach_stream_open("faults", THREAD(), STREAM(.buffer_bytes = 1 << 18),
                                        &stream, &failure);
    STEP(perfattach_symbolizer_open(&opts, &symbolizer, &failure));
    STEP(perfattach_stream_start(stream, &failure));
    STEP(pause_for(meanwhile));
    touch(TOUCHES);
    STEP(perfattach_stream_stop(stream, &failure));
    STEP(perfattach_stream_read(stream, INTO(records), NULL, 0, 0, &failure));
    perfattach_stream_close(stream);
    must(result < 0 || result > TOUCHES);
    STEP(perfattach_symbolizer_name(symbolizer, &records[result - (TOUCHES / 2)].ip, 1, NULL,
                                    &names, &failure));
    perfattach_symbolizer_close(symbolizer);
    STEP(perfattach_names_get_frames(names, INTO(frames), &failure));
    must(result < 0 || !*frames[0].function || strcmp(frames[0].function, "touch_first") == 0);
    STEP(*frames[0].function != '\0');
    perfattach_names_close(names);
    return result;
}

static int live_as_profiler(void (*meanwhile)(void)) {
    struct perfattach_profiler *profiler = NULL;
    struct perfattach_profile *profile = NULL;
    struct perfattach_profile_info info;
    const char *data = NULL;
    size_t size = 0;
    int result = perfattach_profiler_open(
        PROFILER(OF_THREAD(0), EACH_FAULT, .memory_budget = 16 << 20,
                 .flags = PERFATTACH_PROFILE_SOURCE_LINES | PERFATTACH_PROFILER_OPT_TIMELINE,
                 .resource = "team=a"),
        &profiler, &failure);
    STEP(perfattach_profiler_label_cgroup(profiler, "/", "key", "value", &failure));
    STEP(perfattach_profiler_start(profiler, &failure));
    STEP(pause_for(meanwhile));
    touch(TOUCHES);
    STEP(perfattach_profiler_stop(profiler, &failure));
    STEP(perfattach_profiler_take(profiler, &profile, &failure));
    perfattach_profiler_close(profiler);
    STEP(perfattach_profile_get_info(profile, &info, sizeof info, &failure));
    for (uint32_t format = 0; format <= PERFATTACH_FORMAT_ANNOTATED; format++) {
        STEP(perfattach_profile_render(profile, format, &data, &size, &failure));
    }
    must(result < 0 || info.taken >= TOUCHES);
    STEP(strstr(data, "touch_first") != NULL);
    perfattach_profile_close(profile);
    return result;
}

static int live_as_meter(void (*meanwhile)(void)) {
    struct perfattach_meter *meter = NULL;
    struct perfattach_snapshot *snapshot = NULL;
    struct perf_set_count rows[2];
    const uint32_t method =
        chosen == A_BPF_METER ? PERFATTACH_METER_METHOD_BPF : PERFATTACH_METER_METHOD_EVENTS;
    int result = perfattach_meter_open("faults", METER_OPTS(.root = cgroup, .method = method),
                                       &meter, &failure);
    STEP(perfattach_meter_start(meter, &failure));
    STEP(pause_for(meanwhile));
    run_on(member, touch_pages, TOUCHES);
    STEP(perfattach_meter_read_totals(meter, 0, INTO(rows), NULL, &failure));
    STEP(perfattach_snapshot_open(&snapshot, &failure));
    STEP(perfattach_meter_read_cgroups(meter, PERFATTACH_READ_DELTA, snapshot, &failure));
    STEP(perfattach_meter_stop(meter, &failure));
    perfattach_meter_close(meter);
    STEP(perfattach_snapshot_get_counts(snapshot, INTO(rows), &failure));
    perfattach_snapshot_close(snapshot);
    STEP(result == 2 && is_whole(&rows[0]) && is_whole(&rows[1]));
    must(result < 1 || rows[1].value == rows[0].value);
    must(result < 1 || rows[0].value >= TOUCHES || (rows[0].flags & PERF_SET_COUNT_MIXED));
    return result;
}

int live(void (*meanwhile)(void)) {
    poison_failure();
    if (chosen == A_SET || chosen == A_STREAM) {
        return chosen == A_SET ? live_as_set(meanwhile) : live_as_stream(meanwhile);
    }
    return chosen >= A_BPF_METER ? live_as_meter(meanwhile) : live_as_profiler(meanwhile);
}
