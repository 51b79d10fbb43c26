/* SPDX-License-Identifier: MIT */
/* What options and labels do to a profile. */
#include "support/profiles.h"

#include <sys/stat.h>

static const struct profile *profile_worker(uint32_t flags) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, flags);
    ask(worker, "touch %d", TOUCHES);
    const struct profile *profile = take(profiler);
    close_profiler(profiler);
    end_worker(worker);
    return profile;
}

TEST(the_choice_of_source_is_bpf_where_it_works) {
    require(NEEDS_BPF);
    assert_int_equal(profile_worker(0)->info.source, PERFATTACH_SOURCE_BPF);
}

TEST_SOURCES(a_profile_outlives_its_profiler_and_its_target) {
    const struct profile *profile = profile_worker(0);
    assert_samples(profile, TOUCHES, TOUCHED, .file = WORKER, .comm = "worker");
    assert_non_null(strstr(rendered(profile, PERFATTACH_FORMAT_FOLDED),
                           text(";touch;touch_with;touch_first %d\n", TOUCHES)));
}

TEST_SOURCES(without_names_frames_still_identify_their_code) {
    const struct perfattach_frame *named = stack_in(profile_worker(0), TOUCHED)->leaf;
    const struct stack *stack = profile_worker(PERFATTACH_PROFILE_NO_USER_NAMES)->stacks;
    for (uint32_t i = 0; i < stack->is.user_frames; i++) {
        assert_string_equal(stack->frames[i].function, "");
    }
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_string_equal(stack->leaf->file, WORKER);
    assert_string_equal(stack->leaf->build_id, "0123456789abcdef");
    assert_int_equal(stack->leaf->file_offset, named->file_offset);
    assert_string_equal(named->source_file, "");
}

TEST_SOURCES(source_lines_come_with_inlined_frames) {
    const struct perfattach_frame *frames =
        stack_in(profile_worker(PERFATTACH_PROFILE_SOURCE_LINES), .leaf = "store_inline")->leaf;
    assert_non_null(strstr(frames[0].source_file, "touch.c"));
    assert_int_equal(frames[0].line, 15);
    assert_int_equal(frames[0].flags, PERFATTACH_FRAME_INLINED);
    assert_string_equal(frames[1].function, "touch_first");
    assert_int_equal(frames[1].line, 19);
    assert_int_equal(frames[1].flags, 0);
    assert_int_equal(frames[1].address, frames[0].address);
    /* A return address belongs to the line of its call. */
    assert_int_equal(frames[2].line, 32);
}

TEST_SOURCES(frame_pointers_alone_copy_no_stack) {
    const struct profile *profile = profile_worker(PERFATTACH_PROFILE_FRAME_POINTERS);
    assert_samples(profile, TOUCHES, TOUCHED, .through = "main");
    assert_int_equal(profile->info.stack_bytes, 0);
    assert_int_equal(profile->stacks->is.end, PERFATTACH_STACK_FRAME_POINTERS);
}

TEST_SOURCES(threads_can_be_merged) {
    struct target *process = spawn_process(NULL);
    struct target *threads[] = {spawn_thread(process), spawn_thread(process)};
    struct perfattach_profiler *profiler =
        watch_faults(id_of(process), PERFATTACH_PROFILE_NO_THREADS);
    run_on(threads[0], touch, TOUCHES);
    run_on(threads[1], touch, TOUCHES);
    const struct stack *stack = stack_in(take(profiler), TOUCHED, .pid = id_of(process));
    assert_int_equal(stack->is.count, 2 * TOUCHES);
    assert_int_equal(stack->is.tid, 0);
}

/* Each CPU's event has a remainder of its own, so the target keeps to one. */
static const struct profile *profile_pinned(struct perfattach_profiler_opts *opts, long pages) {
    const char *cgroup = make_cgroup(NULL);
    struct target *process = spawn_process(NULL);
    move_to_cgroup(cgroup, id_of(process));
    run_on(process, pin_to_cpu, usable_cpu(0));
    run_on(process, touch, 1);
    opts->scope = PERFATTACH_PROFILER_SCOPE_CGROUP;
    opts->cgroup = cgroup;
    opts->event = "page-faults";
    opts->flags = PERFATTACH_PROFILE_FRAME_POINTERS;
    struct perfattach_profiler *profiler = start_profiler(opts);
    run_on(process, touch, pages);
    return take(profiler);
}

TEST_SOURCES(a_fixed_period_weighs_every_sample_alike) {
    const struct profile *profile = profile_pinned(PROFILER(.sample_period = 100), 20050);
    assert_int_equal(profile->info.period, 100);
    assert_int_equal(profile->info.weight, 100 * profile->info.reported);
    assert_false(profile->info.flags & PERFATTACH_PROFILE_WEIGHTED);
    assert_in_range(profile->info.taken, 190, 210);
}

TEST_SOURCES(at_a_rate_periods_vary_and_outputs_use_the_weights) {
    enum { FAULTS = 100000 };
    const struct profile *profile = profile_pinned(PROFILER(.sample_hz = 5000), FAULTS);
    assert_true(profile->info.flags & PERFATTACH_PROFILE_WEIGHTED);
    assert_in_range(profile->info.reported, 2, FAULTS / 2);
    /* Until the collector gets a CPU, the ring has a period of 1 and may lose samples. */
    assert_in_range(profile->info.weight + profile->info.lost, FAULTS * 0.8, FAULTS * 1.2);
    assert_in_range(profile->info.period, profile->info.weight / profile->info.reported,
                    (profile->info.weight / profile->info.reported) + 1);
    assert_non_null(strstr(rendered(profile, PERFATTACH_FORMAT_FOLDED),
                           text(" %ju\n", (uintmax_t)stack_in(profile, TOUCHED)->is.weight)));
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST_SOURCES(a_cgroups_path_shows_its_container) {
    static const struct {
        const char *name;
        const char *id;
    } cases[] = {
        {ID, ID},
        {"docker-" ID ".scope", ID},
        {"cri-containerd-" ID ".scope", ID},
        {"kubepods-pod1.slice:cri-containerd:" ID, ID},
        {"libpod-" ID ".scope", ID},
        {"crio-conmon-" ID ".scope", ""},
        {"session-1.scope", ""},
        {ID "0", ""},
    };
    const char *top = make_cgroup(NULL);
    struct target *process = spawn_process(NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(top), EACH_FAULT));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char *folder = make_named_cgroup(make_named_cgroup(top, cases[i].name), "init");
        move_to_cgroup(folder, id_of(process));
        run_on(process, touch, TOUCHES);
        const struct stack *stack = stack_in(take(profiler), TOUCHED);
        struct stat status;
        assert_return_code(stat(folder, &status), errno);
        assert_int_equal(stack->is.cgroup_id, status.st_ino);
        assert_string_equal(stack->is.cgroup, cgroup_path(folder));
        assert_string_equal(stack->is.container_id, cases[i].id);
    }
}

static const char *labels_of(const struct profile *profile, const struct worker *worker) {
    const struct stack *stack = stack_in(profile, TOUCHED, .pid = worker->pid);
    struct perfattach_label labels[8];
    assert_int_equal(
        perfattach_profile_get_labels(profile->handle, stack->index, INTO(labels), NULL),
        stack->is.labels);
    const char *list = "";
    for (uint32_t i = 0; i < stack->is.labels; i++) {
        list = text("%s%s=%s ", list, labels[i].key, labels[i].value);
    }
    return list;
}

TEST_SOURCES(a_namespaces_label_wins_over_a_cgroups_and_a_deeper_one_over_its_parents) {
    const char *top = make_cgroup(NULL);
    const char *pod = make_named_cgroup(top, "pod");
    const char *look_alike = make_named_cgroup(top, "pod2");
    struct worker *workers[] = {start_contained(WORKER, CLONE_NEWNS, NULL), start_worker(WORKER),
                                start_worker(WORKER)};
    const uint64_t id = mount_namespace_of(workers[0]->pid);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(top), EACH_FAULT));
    for (size_t i = 0; i < LENGTH(workers); i++) {
        move_to_cgroup(i < 2 ? pod : look_alike, workers[i]->pid);
        ask(workers[i], "touch %d", TOUCHES);
    }
    const char *as_typed = text("%s/", cgroup_path(pod) + 1);
    assert_ok(perfattach_profiler_label_namespace(profiler, id, "pod", "namespace", &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, as_typed, "pod", "deep", &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, top, "pod", "top", &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, "/", "node", "n1", &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, "/no/such", "node", "n2", &failure));
    const struct profile *first = take(profiler);

    assert_ok(perfattach_profiler_label_namespace(profiler, id, "pod", NULL, &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, pod, "pod", NULL, &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, "/", "node", "", &failure));
    ask(workers[0], "touch %d", TOUCHES);
    assert_string_equal(labels_of(take(profiler), workers[0]), "node= pod=top ");

    assert_string_equal(labels_of(first, workers[0]), "node=n1 pod=namespace ");
    assert_string_equal(labels_of(first, workers[1]), "node=n1 pod=deep ");
    assert_string_equal(labels_of(first, workers[2]), "node=n1 pod=top ");
    assert_non_null(strstr(rendered(first, PERFATTACH_FORMAT_JSON), "\"deep\""));
}
