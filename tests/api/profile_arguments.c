/* SPDX-License-Identifier: MIT */
/* The profiler's rules for pointers, sizes, options and limits. */
#include "support/profiles.h"

#include <bpf/bpf.h>

#define assert_invalid(call) assert_refused(call, INVALID_ARGUMENT)
#define SELF(...) PROFILER(OF_PROCESS(0), __VA_ARGS__)

TEST(every_call_refuses_a_null_profiler) {
    struct perfattach_profile *profile = (struct perfattach_profile *)&failure;
    struct perfattach_profiler_info info;
    assert_invalid(perfattach_profiler_open(SELF(), NULL, &failure));
    assert_invalid(perfattach_profiler_start(NULL, &failure));
    assert_invalid(perfattach_profiler_stop(NULL, &failure));
    assert_invalid(perfattach_profiler_take(NULL, &profile, &failure));
    assert_null(profile);
    assert_invalid(perfattach_profiler_set_namespaces(NULL, NULL, 0, &failure));
    assert_invalid(perfattach_profiler_label_namespace(NULL, 1, "key", "value", &failure));
    assert_invalid(perfattach_profiler_label_cgroup(NULL, "/", "key", "value", &failure));
    assert_invalid(perfattach_profiler_get_info(NULL, &info, sizeof info, &failure));
    assert_int_equal(perfattach_profiler_start(NULL, NULL), -EINVAL);
    perfattach_profiler_close(NULL);
}

TEST(a_call_that_is_refused_loses_no_sample) {
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_THREAD(0), EACH_FAULT));
    touch(TOUCHES);
    assert_invalid(perfattach_profiler_take(profiler, NULL, &failure));
    assert_invalid(perfattach_profiler_get_info(profiler, NULL, 64, &failure));
    assert_invalid(perfattach_profiler_set_namespaces(profiler, NULL, 0, &failure));
    assert_samples(take(profiler), TOUCHES, TOUCHED);
}

TEST_SOURCES(options_that_make_no_sense_are_refused) {
    const uint32_t neither_half = PERFATTACH_PROFILE_USER_ONLY | PERFATTACH_PROFILE_KERNEL_ONLY;
    assert_invalid(try_profiler(SELF(.flags = 1U << 31)));
    assert_invalid(try_profiler(SELF(.flags = neither_half)));
    assert_invalid(try_profiler(SELF(.flags = PERFATTACH_PROFILE_IDLE)));
    assert_invalid(try_profiler(SELF(.reserved = 1)));
    assert_invalid(try_profiler(SELF(.sample_hz = 49, .sample_period = 1000000)));
    assert_invalid(try_profiler(SELF(.cgroup = "/")));
    assert_invalid(try_profiler(SELF(.namespace_map_fd = 5)));
    assert_invalid(try_profiler(PROFILER(.scope = 99)));
    assert_invalid(try_profiler(PROFILER(OF_PROCESS(-1))));
    assert_invalid(try_profiler(PROFILER(OF_CGROUP(NULL))));
    assert_invalid(try_profiler(PROFILER(OF_NAMESPACES, .pid = getpid())));
    assert_invalid(try_profiler(PROFILER(OF_THREAD(0), .flags = PERFATTACH_PROFILE_CHILDREN)));
    assert_invalid(try_profiler(SELF(.reserved2 = 1)));
    tested_source = 3;
    assert_invalid(try_profiler(SELF()));
}

TEST_SOURCES(what_does_not_exist_or_is_beyond_a_limit_is_refused) {
    assert_refused(try_profiler(SELF(.event = "no-such-event")), UNKNOWN_EVENT);
    assert_refused(try_profiler(SELF(.event = "{")), SYNTAX);
    assert_refused(try_profiler(SELF(.cpus = "8191")), BAD_CPU);
    assert_refused(try_profiler(SELF(.sample_hz = 1 << 30)), SAMPLE_RATE);
    assert_refused(try_profiler(PROFILER(OF_PROCESS(INT32_MAX))), NO_TARGET);
    assert_refused(try_profiler(PROFILER(OF_THREAD(INT32_MAX))), NO_TARGET);
    assert_refused(try_profiler(SELF(.memory_budget = (1 << 20) - 1)), LIMIT);
    assert_says("1 MiB");
    assert_refused(try_profiler(SELF(.stack_bytes = (1 << 20) + 1)), LIMIT);
    assert_says("1 MiB");
    require(NEEDS_CGROUPS);
    assert_refused(try_profiler(PROFILER(OF_CGROUP("/no/such/cgroup"))), NO_TARGET);
}

TEST_SOURCES(the_extremes_of_the_budget_and_the_copy_work) {
    static const struct {
        uint64_t budget;
        uint32_t copy;
    } cases[] = {{1 << 20, 1 << 20}, {UINT64_MAX, 1 << 20}, {0, 1}, {0, 1001}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct worker *worker = start_worker(WORKER);
        ask(worker, "touch 1");
        struct perfattach_profiler *profiler = start_profiler(
            PROFILER(OF_PROCESS(worker->pid), .event = "page-faults", .sample_period = 1,
                     .memory_budget = cases[i].budget, .stack_bytes = cases[i].copy));
        ask(worker, "touch 2");
        assert_in_range(progress_of(profiler).stack_bytes, 0, (cases[i].copy + 7) & ~7U);
        assert_in_range(progress_of(profiler).memory, 1, cases[i].budget ?: 128 << 20);
        assert_samples(take(profiler), 2, TOUCHED);
        close_profiler(profiler);
    }
}

TEST(options_may_be_shorter_or_longer_than_the_librarys) {
    use_source(PERFATTACH_SOURCE_RING);
    struct {
        struct perfattach_profiler_opts known;
        uint64_t unknown;
    } opts = {*SELF(), 0};
    opts.known.size = sizeof opts;
    assert_ok(try_profiler(&opts.known));
    opts.unknown = 1;
    assert_invalid(try_profiler(&opts.known));
    opts.known.namespace_map_fd = 1;
    opts.known.size = offsetof(struct perfattach_profiler_opts, namespace_map_fd);
    assert_ok(try_profiler(&opts.known));
}

TEST(a_label_has_limits) {
    use_source(PERFATTACH_SOURCE_RING);
    struct perfattach_profiler *profiler = open_profiler(SELF());
    const char *key = text("%0257d", 0);
    const char *value = text("%04097d", 0);
    assert_ok(perfattach_profiler_label_namespace(profiler, 1, key + 1, value + 1, &failure));
    assert_refused(perfattach_profiler_label_namespace(profiler, 1, key, "", &failure), LIMIT);
    assert_refused(perfattach_profiler_label_cgroup(profiler, "/", "k", value, &failure), LIMIT);
    assert_invalid(perfattach_profiler_label_namespace(profiler, 1, "", "value", &failure));
    assert_invalid(perfattach_profiler_label_namespace(profiler, 1, NULL, "value", &failure));
    assert_invalid(perfattach_profiler_label_cgroup(profiler, NULL, "key", "value", &failure));
    assert_ok(perfattach_profiler_label_cgroup(profiler, "/", "never set", NULL, &failure));
}

TEST(a_full_set_of_namespaces_can_replace_another_and_a_larger_one_changes_nothing) {
    use_source(PERFATTACH_SOURCE_BPF);
    enum { MOST = PERFATTACH_PROFILER_MAX_NAMESPACES };
    struct worker *worker = start_contained(WORKER, CLONE_NEWNS, NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_NAMESPACES, EACH_FAULT));
    /* No namespace has an id of more than 32 bits. */
    static uint64_t ids[2 * MOST];
    for (size_t i = 0; i < LENGTH(ids); i++) {
        ids[i] = (1ULL << 32) + i;
    }
    ids[LENGTH(ids) - 1] = mount_namespace_of(worker->pid);
    assert_ok(perfattach_profiler_set_namespaces(profiler, ids, MOST, &failure));
    assert_ok(perfattach_profiler_set_namespaces(profiler, ids + MOST, MOST, &failure));
    assert_refused(perfattach_profiler_set_namespaces(profiler, ids, MOST + 1, &failure), LIMIT);
    assert_invalid(perfattach_profiler_set_namespaces(profiler, NULL, 1, &failure));
    ask(worker, "touch %d", TOUCHES);
    assert_samples(take(profiler), TOUCHES, TOUCHED);
}

TEST(a_map_or_a_procfs_of_the_wrong_kind_is_refused) {
    use_source(PERFATTACH_SOURCE_BPF);
    const int wrong[] = {
        close_later(bpf_map_create(BPF_MAP_TYPE_ARRAY, "array", 4, 4, 1, NULL)),
        close_later(bpf_map_create(BPF_MAP_TYPE_HASH, "short_keys", 4, 4, 1, NULL)),
        close_later(open("/dev/null", O_RDONLY)),
        -1,
    };
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        assert_refused(try_profiler(PROFILER(.scope = PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP,
                                             .namespace_map_fd = wrong[i])),
                       BAD_MAP);
    }
    assert_refused(try_profiler(SELF(.procfs = "/no/such/folder")), NOT_MOUNTED);
    assert_refused(try_profiler(SELF(.procfs = "/sys")), NOT_MOUNTED);
}
