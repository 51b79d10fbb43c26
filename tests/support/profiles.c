/* SPDX-License-Identifier: MIT */
#include "profiles.h"

#include <sys/stat.h>

uint32_t tested_source;

static void forget_source(void *source) {
    *(uint32_t *)source = PERFATTACH_SOURCE_AUTO;
}

void use_source(uint32_t source) {
    require(source == PERFATTACH_SOURCE_BPF ? NEEDS_OWN_BPF : NEEDS_COUNTING);
    tested_source = source;
    defer(forget_source, &tested_source);
}

static void close_untyped(void *profiler) {
    perfattach_profiler_close(profiler);
}

struct perfattach_profiler *open_profiler(const struct perfattach_profiler_opts *opts) {
    require(opts && opts->scope != PERFATTACH_PROFILER_SCOPE_SYSTEM ? NEEDS_COUNTING : NEEDS_GUEST);
    struct perfattach_profiler *profiler = NULL;
    assert_int_equal(assert_ok(perfattach_profiler_open(opts, &profiler, &failure)), 0);
    defer(close_untyped, profiler);
    return profiler;
}

struct perfattach_profiler *start_profiler(const struct perfattach_profiler_opts *opts) {
    struct perfattach_profiler *profiler = open_profiler(opts);
    assert_int_equal(assert_ok(perfattach_profiler_start(profiler, &failure)), 0);
    return profiler;
}

void close_profiler(struct perfattach_profiler *profiler) {
    undo_now(profiler);
}

struct perfattach_profiler *watch_faults(pid_t pid, uint32_t flags) {
    return start_profiler(PROFILER(OF_PROCESS(pid), EACH_FAULT, .flags = flags));
}

struct perfattach_profiler *watch_own_faults(void) {
    return start_profiler(PROFILER(OF_THREAD(0), EACH_FAULT));
}

struct perf_set *count_faults(pid_t pid) {
    return open_started("page-faults", PROCESS(.pid = pid));
}

int try_profiler(const struct perfattach_profiler_opts *opts) {
    struct perfattach_profiler *profiler = (struct perfattach_profiler *)&failure;
    const int result = perfattach_profiler_open(opts, &profiler, &failure);
    assert_true((result < 0) == (profiler == NULL));
    perfattach_profiler_close(profiler);
    return result;
}

struct perfattach_profiler_info progress_of(struct perfattach_profiler *profiler) {
    struct perfattach_profiler_info info;
    assert_ok(perfattach_profiler_get_info(profiler, &info, sizeof info, &failure));
    return info;
}

static void free_profile(void *untyped) {
    struct profile *profile = untyped;
    for (uint32_t i = 0; profile->stacks && i < profile->info.stacks; i++) {
        free(profile->stacks[i].frames);
        free(profile->stacks[i].labels);
    }
    free(profile->stacks);
    perfattach_profile_close(profile->handle);
    free(profile);
}

static void read_frames(const struct profile *profile, struct stack *stack) {
    static const struct perfattach_frame none = {"", "", "", ""};
    const uint32_t count = stack->is.kernel_frames + stack->is.user_frames;
    stack->frames = calloc(count + 1, sizeof *stack->frames);
    assert_int_equal(perfattach_profile_get_frames(profile->handle, stack->index, stack->frames,
                                                   count, sizeof *stack->frames, NULL),
                     count);
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(stack->frames[i].flags & PERFATTACH_FRAME_KERNEL,
                         i < stack->is.kernel_frames);
    }
    assert_int_equal(stack->is.user_frames == 0, stack->is.end == PERFATTACH_STACK_NO_USER ||
                                                     stack->is.end == PERFATTACH_STACK_UNSAMPLED);
    stack->leaf = stack->is.user_frames ? &stack->frames[stack->is.kernel_frames] : &none;
}

static void read_labels(const struct profile *profile, struct stack *stack) {
    struct perfattach_label labels[2 * PERFATTACH_LABELS_MAX_COUNT];
    assert_int_equal(
        perfattach_profile_get_labels(profile->handle, stack->index, INTO(labels), NULL),
        stack->is.labels);
    size_t size = 0;
    FILE *list = open_memstream(&stack->labels, &size);
    for (uint32_t i = 0; i < stack->is.labels; i++) {
        (void)fprintf(list, "%s%s=%s", i > 0 ? "," : "", labels[i].key, labels[i].value);
    }
    (void)fclose(list);
}

static void read_stacks(struct profile *profile) {
    const uint32_t count = profile->info.stacks;
    struct perfattach_stack *rows = calloc(count + 1, sizeof *rows);
    defer(free, rows);
    assert_int_equal(
        perfattach_profile_get_stacks(profile->handle, rows, count, sizeof *rows, NULL), count);
    profile->stacks = calloc(count + 1, sizeof *profile->stacks);
    uint64_t samples = 0;
    uint64_t weight = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (profile->info.flags & PERFATTACH_INFO_FLAG_WALL) {
            assert_true(i == 0 || rows[i].weight <= rows[i - 1].weight);
        } else {
            assert_in_range(rows[i].count, 1, i ? rows[i - 1].count : UINT64_MAX);
            assert_int_equal(rows[i].state, PERFATTACH_THREAD_RUNNING);
        }
        samples += rows[i].count;
        weight += rows[i].weight;
        profile->stacks[i] = (struct stack){rows[i], i};
        read_frames(profile, &profile->stacks[i]);
        read_labels(profile, &profile->stacks[i]);
    }
    undo_now(rows);
    assert_int_equal(profile->info.reported, samples);
    assert_int_equal(profile->info.weight, weight);
}

struct profile *take(struct perfattach_profiler *profiler) {
    struct profile *profile = calloc(1, sizeof *profile);
    defer(free_profile, profile);
    struct perfattach_profile_info *info = &profile->info;
    assert_ok(perfattach_profiler_take(profiler, &profile->handle, &failure));
    assert_ok(perfattach_profile_get_info(profile->handle, info, sizeof *info, &failure));
    assert_true(info->source == tested_source || tested_source == PERFATTACH_SOURCE_AUTO);
    read_stacks(profile);
    return profile;
}

void discard(struct profile *profile) {
    undo_now(profile);
}

static bool agrees(const char *wanted, const char *found) {
    return !wanted || strcmp(wanted, found) == 0;
}

bool matches(const struct stack *stack, const struct pattern *pattern) {
    bool passes_through = !pattern->through;
    for (const struct perfattach_frame *frame = stack->frames;
         !passes_through && frame->function;) {
        passes_through = strstr(frame++->function, pattern->through) != NULL;
    }
    return passes_through && agrees(pattern->leaf, stack->leaf->function) &&
           agrees(pattern->file, stack->leaf->file) && agrees(pattern->comm, stack->is.comm) &&
           agrees(pattern->cgroup, stack->is.cgroup) && agrees(pattern->labels, stack->labels) &&
           (!pattern->pid || pattern->pid == stack->is.pid) &&
           (!pattern->tid || pattern->tid == stack->is.tid);
}

void print_hottest(const struct profile *profile) {
    print_error("%ju samples and %ju lost\n", (uintmax_t)profile->info.reported,
                (uintmax_t)profile->info.lost);
    for (uint32_t i = 0; i < profile->info.stacks && i < 6; i++) {
        const struct stack *stack = &profile->stacks[i];
        print_error("%6ju %s %d/%d %s {%.80s} %s:", (uintmax_t)stack->is.count, stack->is.comm,
                    stack->is.pid, stack->is.tid, stack->is.cgroup, stack->labels,
                    stack->leaf->file);
        for (int depth = 0; depth < 10 && stack->frames[depth].function; depth++) {
            print_error(" <%s>", stack->frames[depth].function);
        }
        print_error("\n");
    }
}

uint64_t count_matches(const struct profile *profile, const struct pattern *pattern) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        count += matches(&profile->stacks[i], pattern) ? profile->stacks[i].is.count : 0;
    }
    return count;
}

void check_matches(const struct profile *profile, uint64_t expected, const struct pattern *pattern,
                   const char *file, int line) {
    const uint64_t count = count_matches(profile, pattern);
    if (count != expected) {
        print_hottest(profile);
        fail_at(file, line, "%ju samples match, not %ju", (uintmax_t)count, (uintmax_t)expected);
    }
}

const struct stack *find_match(const struct profile *profile, const struct pattern *pattern,
                               const char *file, int line) {
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        if (matches(&profile->stacks[i], pattern)) {
            return &profile->stacks[i];
        }
    }
    print_hottest(profile);
    fail_at(file, line, "no stack matches");
}

bool has_note(const struct profile *profile, const char *words) {
    static struct perfattach_error notes[32];
    const int count = perfattach_profile_get_notes(profile->handle, notes, LENGTH(notes), NULL);
    assert_int_equal(count, profile->info.notes);
    for (int i = 0; i < count; i++) {
        if (strstr(notes[i].message, words)) {
            failure = notes[i];
            return true;
        }
    }
    return false;
}

void assert_no_lost_labels(const struct profile *profile) {
    if (profile->info.lost_labels != 0) {
        fail_msg("%s", has_note(profile, "may lack labels") ? failure.message : "no note says why");
    }
}

const char *rendered(const struct profile *profile, uint32_t format) {
    const char *data = NULL;
    size_t size = 0;
    assert_ok(perfattach_profile_render(profile->handle, format, &data, &size, &failure));
    return data;
}

void assert_shares(const char *program) {
    assert_shares_of(start_worker(program));
}

void assert_shares_of(struct worker *worker) {
    const uint64_t hz = machine_has(NEEDS_GUEST) ? 997 : 4999;
    struct perfattach_profiler *profiler =
        start_profiler(PROFILER(OF_PROCESS(worker->pid), SHORT_COPY, .sample_hz = hz,
                                .flags = PERFATTACH_PROFILE_USER_ONLY));
    wait_until((ask(worker, "shares 100"), progress_of(profiler).reported >= 2000));
    const struct profile *profile = take(profiler);
    const int shares[] = {50, 30, 20};
    /* A guest's clock runs on while a busy host keeps its CPUs from taking samples. */
    const int points = machine_has(NEEDS_GUEST) ? 8 : 3;
    for (size_t i = 0; i < LENGTH(shares); i++) {
        const uint64_t samples = samples_in(profile, .through = text("spend_%d", shares[i]));
        assert_in_range(samples * 1000 / profile->info.reported, (shares[i] - points) * 10,
                        (shares[i] + points) * 10);
    }
}

uint64_t mount_namespace_of(pid_t pid) {
    struct stat status;
    assert_return_code(stat(text("/proc/%d/ns/mnt", pid), &status), errno);
    return status.st_ino;
}

static void close_labels(void *id) {
    perfattach_labels_close(*(uint64_t *)id);
    free(id);
}

uint64_t open_label_list(const char *const *texts, size_t count) {
    struct perfattach_label labels[PERFATTACH_LABELS_MAX_COUNT];
    for (size_t i = 0; i < count; i++) {
        labels[i] = (struct perfattach_label){texts[2 * i], texts[(2 * i) + 1]};
    }
    uint64_t *id = calloc(1, sizeof *id);
    defer(close_labels, id);
    assert_ok(perfattach_labels_open(labels, count, sizeof *labels, id, &failure));
    return *id;
}

void apply_labels(long id) {
    must(perfattach_labels_apply(id, NULL, NULL) == 0);
}
