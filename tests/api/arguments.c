/* SPDX-License-Identifier: MIT */
/* The rules of the ABI: pointers, sizes, flags, indices and capacities. */
#include "support/support.h"

#define assert_invalid(call) assert_refused(call, INVALID_ARGUMENT)

typedef int read_call(struct perf_set *, uint32_t, struct perf_set_count *, size_t, size_t,
                      struct perfattach_error *);
static read_call *const reads[] = {perf_set_group_read, perf_set_group_read_per_cpu,
                                   perf_set_group_delta, perf_set_group_delta_per_cpu};

static struct perf_set_count counts[2];
static struct perf_set_event events[2];
static struct perf_set_group groups[2];
static struct perf_set_cpu cpus[1];
static struct perf_set_fd fds[2];
static struct perf_set_info info;

static struct perf_set *open_two(void) {
    return open_started("task-clock,faults", THREAD(.cpus = text("%d", usable_cpu(0))));
}

static bool is_all(const void *bytes, size_t size, unsigned char value) {
    for (size_t i = 0; i < size; i++) {
        if (((const unsigned char *)bytes)[i] != value) {
            return false;
        }
    }
    return true;
}

TEST(open_refuses_null) {
    assert_invalid(try_open(NULL, THREAD()));
    assert_invalid(perf_set_open("faults", THREAD(), NULL, &failure));
    assert_invalid(perf_set_dry_run(NULL, THREAD(), &failure));
    assert_int_equal(failure.code, EINVAL);
    assert_int_equal(failure.cpu, -1);
    assert_int_equal(failure.event, -1);
}

TEST(every_call_refuses_a_null_set) {
    struct perfattach_error explanation;
    assert_invalid(perf_set_start(NULL, &failure));
    assert_invalid(perf_set_stop(NULL, &failure));
    assert_invalid(perf_set_reset(NULL, &failure));
    assert_invalid(perf_set_refresh(NULL, &failure));
    for (size_t i = 0; i < LENGTH(reads); i++) {
        assert_invalid(reads[i](NULL, 0, INTO(counts), &failure));
    }
    assert_invalid(perf_set_explain(NULL, 0, &explanation, &failure));
    assert_invalid(perf_set_get_info(NULL, &info, sizeof info, &failure));
    assert_invalid(perf_set_get_events(NULL, INTO(events), &failure));
    assert_invalid(perf_set_get_groups(NULL, INTO(groups), &failure));
    assert_invalid(perf_set_get_cpus(NULL, INTO(cpus), &failure));
    assert_invalid(perf_set_get_fds(NULL, 0, INTO(fds), &failure));
    assert_invalid(perf_set_attach_bpf(NULL, 0, NULL, &failure));
    assert_invalid(perf_set_detach_bpf(NULL, 0, &failure));
    assert_invalid(perf_set_fill_map(NULL, 0, 0, &failure));
    perf_set_close(NULL);
}

TEST(every_call_refuses_a_null_result) {
    struct perf_set *set = open_two();
    for (size_t i = 0; i < LENGTH(reads); i++) {
        assert_invalid(reads[i](set, 0, NULL, 2, sizeof *counts, &failure));
    }
    assert_invalid(perf_set_explain(set, 0, NULL, &failure));
    assert_invalid(perf_set_get_info(set, NULL, sizeof info, &failure));
    assert_invalid(perf_set_get_events(set, NULL, 2, sizeof *events, &failure));
    assert_invalid(perf_set_get_groups(set, NULL, 2, sizeof *groups, &failure));
    assert_invalid(perf_set_get_cpus(set, NULL, 2, sizeof *cpus, &failure));
    assert_invalid(perf_set_get_fds(set, 0, NULL, 2, sizeof *fds, &failure));
}

TEST(the_error_may_be_null) {
    require(NEEDS_COUNTING);
    struct perf_set *set = NULL;
    assert_int_equal(perf_set_open("{", THREAD(), &set, NULL), -EINVAL);
    assert_int_equal(perf_set_open("faults", THREAD(), &set, NULL), 0);
    assert_int_equal(perf_set_group_read(adopt_set(set), 0, INTO(counts), NULL), 1);
    assert_int_equal(perf_set_group_read(set, 1, INTO(counts), NULL), -EINVAL);
}

TEST(an_index_past_the_end_is_refused) {
    struct perf_set *set = open_two();
    struct perfattach_error explanation;
    for (size_t i = 0; i < LENGTH(reads); i++) {
        assert_invalid(reads[i](set, 2, INTO(counts), &failure));
    }
    assert_invalid(perf_set_explain(set, 2, &explanation, &failure));
    assert_invalid(perf_set_get_fds(set, 2, INTO(fds), &failure));
    assert_invalid(perf_set_attach_bpf(set, 0, ATTACH(.event = 2), &failure));
    assert_invalid(perf_set_detach_bpf(set, 2, &failure));
    assert_invalid(perf_set_fill_map(set, 2, 0, &failure));
}

TEST(too_small_a_capacity_is_erange) {
    struct perf_set *set = open_two();
    for (size_t i = 0; i < LENGTH(reads); i++) {
        assert_refused(reads[i](set, PERF_SET_ALL_GROUPS, counts, 1, sizeof *counts, &failure),
                       CAPACITY);
        assert_int_equal(failure.code, ERANGE);
    }
    assert_refused(perf_set_get_events(set, events, 1, sizeof *events, &failure), CAPACITY);
    assert_refused(perf_set_get_groups(set, groups, 1, sizeof *groups, &failure), CAPACITY);
    assert_refused(perf_set_get_cpus(set, cpus, 0, sizeof *cpus, &failure), CAPACITY);
    assert_refused(perf_set_get_fds(set, PERF_SET_ALL_EVENTS, fds, 1, sizeof *fds, &failure),
                   CAPACITY);
}

TEST(options_that_the_scope_does_not_use_are_refused) {
    const struct perf_set_opts *refused[] = {
        SYSTEM(.pid = 1),
        SYSTEM(.cgroup = "/"),
        SYSTEM(.flags = PERF_SET_CHILDREN),
        SYSTEM(.flags = PERF_SET_START_ON_EXEC),
        THREAD(.cgroup = "/"),
        THREAD(.pid = -1),
        PROCESS(.cgroup = "/"),
        CGROUP(.cgroup = "/", .pid = 1),
        CGROUP(.cgroup = NULL),
        THREAD(.sample_hz = 99, .sample_period = 1000),
    };
    for (size_t i = 0; i < LENGTH(refused); i++) {
        struct perf_set *set = NULL;
        assert_invalid(perf_set_open("faults", refused[i], &set, &failure));
        assert_invalid(perf_set_dry_run("faults", refused[i], &failure));
    }
}

TEST(unknown_flags_and_scopes_are_refused) {
    struct perf_set *set = NULL;
    assert_invalid(perf_set_open("faults", THREAD(.flags = 1U << 31), &set, &failure));
    assert_invalid(perf_set_open("faults", SET_OPTS(.scope = 99), &set, &failure));
    set = open_two();
    assert_invalid(perf_set_attach_bpf(set, 0, ATTACH(.flags = 1), &failure));
    assert_invalid(perf_set_attach_bpf(set, 0, ATTACH(.reserved = 1), &failure));
}

static struct {
    struct perf_set_opts known;
    char unknown[8192];
} long_opts;

static int open_with_size(uint32_t size) {
    long_opts.known = (struct perf_set_opts){.size = size, .scope = PERF_SET_SCOPE_THREAD};
    return try_open("faults", &long_opts.known);
}

TEST(a_wrong_options_size_is_refused) {
    const uint32_t sizes[] = {0,    2,         14, offsetof(struct perf_set_opts, cgroup) + 4,
                              4104, UINT32_MAX};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        assert_invalid(open_with_size(sizes[i]));
        assert_says("size");
    }
    assert_invalid(perf_set_attach_bpf(open_two(), 0, &(struct perf_set_attach_opts){0}, &failure));
}

TEST(longer_options_work_unless_they_use_what_is_new) {
    assert_ok(open_with_size(4096));
    long_opts.unknown[7] = 1;
    assert_invalid(open_with_size(sizeof long_opts.known + 8));
    long_opts.unknown[7] = 0;
}

TEST(shorter_options_are_zero_extended) {
    struct perf_set_opts opts = *THREAD(.cpus = "not read", .sample_hz = 99);
    opts.size = offsetof(struct perf_set_opts, cgroup);
    assert_int_equal(event_of(open_set("faults", &opts), 0).sample_hz, 0);
}

TEST(longer_rows_get_a_zeroed_tail) {
    struct perf_set *set = open_two();
    for (size_t i = 0; i < LENGTH(reads); i++) {
        struct {
            struct perf_set_count known;
            char unknown[24];
        } rows[3];
        memset(rows, 0xff, sizeof rows);
        assert_ok(reads[i](set, PERF_SET_ALL_GROUPS, &rows->known, 3, sizeof *rows, &failure));
        assert_int_equal(rows[1].known.event, 1);
        assert_true(is_all(rows[0].unknown, sizeof rows->unknown, 0));
        assert_true(is_all(rows[1].unknown, sizeof rows->unknown, 0));
        assert_true(is_all(&rows[2], sizeof *rows, 0xff));
    }
}

TEST(longer_descriptions_get_a_zeroed_tail) {
    struct perf_set *set = open_two();
    uint64_t out[2][32];
    const size_t size = sizeof out[0];
    memset(out, 0xff, sizeof out);
    assert_ok(perf_set_get_info(set, (void *)out, size, &failure));
    assert_true(is_all((char *)out + sizeof info, size - sizeof info, 0));
    assert_ok(perf_set_get_events(set, (void *)out, 2, size, &failure));
    assert_true(is_all((char *)out[1] + sizeof *events, size - sizeof *events, 0));
    assert_ok(perf_set_get_groups(set, (void *)out, 2, size, &failure));
    assert_true(is_all((char *)out[1] + sizeof *groups, size - sizeof *groups, 0));
}

TEST(shorter_rows_work_down_to_the_flags) {
    struct perf_set *set = open_set("task-clock,faults", THREAD());
    count_pages(set, PAGES);
    enum { SIZE = offsetof(struct perf_set_count, event) };
    uint64_t rows[3][SIZE / sizeof(uint64_t)];
    memset(rows, 0xff, sizeof rows);
    assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, (void *)rows, 2, SIZE, &failure));
    const struct perf_set_count whole = total_of(set, 1);
    assert_memory_equal(rows[1], &whole, SIZE);
    assert_true(is_all(rows[2], SIZE, 0xff));
    /* A value is never handed out without its state and flags. */
    assert_invalid(perf_set_group_read(set, 0, (void *)rows, 2, SIZE - 4, &failure));
    assert_invalid(perf_set_group_read(set, 0, (void *)rows, 2, 0, &failure));
}

TEST(inputs_are_copied) {
    pin_to_cpu(usable_cpu(0));
    char *list = text("faults/name=mine/");
    struct perf_set_opts opts = *THREAD(.cpus = text("%d", usable_cpu(0)));
    struct perf_set *set = open_set(list, &opts);
    memset(list, 'x', strlen(list));
    *(char *)opts.cpus = 'x';
    memset(&opts, 0xff, sizeof opts);
    assert_ok(perf_set_refresh(set, &failure));
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
    assert_string_equal(event_of(set, 0).name, "mine");
}
