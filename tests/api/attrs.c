/* SPDX-License-Identifier: MIT */
/* Opening a set from the kernel's own structs. */
#include "support/support.h"

static const struct perf_event_attr clock_attr = {
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
static const struct perf_event_attr faults_attr = {
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1};

static struct perf_set *opened;

static int open_sized(const void *attrs, const uint32_t *groups, size_t count, size_t size,
                      const struct perf_set_opts *opts) {
    require(NEEDS_COUNTING);
    opened = (struct perf_set *)&opened;
    const int result = perf_set_open_attrs(attrs, groups, count, size, opts, &opened, &failure);
    if (result < 0) {
        assert_null(opened);
    } else {
        adopt_set(opened);
    }
    return result;
}

static int open_attrs(const struct perf_event_attr *attrs, const uint32_t *groups, size_t count) {
    return open_sized(attrs, groups, count, sizeof *attrs, THREAD());
}

TEST(attrs_are_grouped_by_number_and_count) {
    const struct perf_event_attr attrs[] = {clock_attr, faults_attr, faults_attr};
    assert_ok(open_attrs(attrs, (uint32_t[]){0, 0, 1}, 3));
    assert_int_equal(info_of(opened).groups, 2);
    assert_int_equal(event_of(opened, 1).group, 0);
    assert_int_equal(event_of(opened, 1).config, PERF_COUNT_SW_PAGE_FAULTS);
    count_pages(opened, PAGES);
    assert_faults(exact_total(opened, 1), PAGES);
    assert_faults(exact_total(opened, 2), PAGES);
    assert_int_equal(total_of(opened, 2).flags, PERF_SET_COUNT_USER_ONLY);
}

TEST(without_numbers_each_attr_is_its_own_group) {
    const struct perf_event_attr attrs[] = {clock_attr, faults_attr};
    assert_ok(open_attrs(attrs, NULL, 2));
    assert_int_equal(info_of(opened).groups, 2);
}

TEST(group_numbers_start_at_0_and_rise_by_at_most_1) {
    const struct perf_event_attr attrs[] = {clock_attr, faults_attr, faults_attr};
    const uint32_t numberings[][3] = {{1, 1, 1}, {0, 2, 2}, {0, 1, 0}};
    for (size_t i = 0; i < LENGTH(numberings); i++) {
        assert_refused(open_attrs(attrs, numberings[i], 3), INVALID_ARGUMENT);
    }
}

TEST(disabled_read_format_inherit_and_size_are_overridden) {
    struct perf_event_attr attrs[] = {clock_attr, faults_attr};
    attrs[0].inherit = attrs[1].inherit = 1;
    attrs[0].read_format = PERF_FORMAT_ID;
    attrs[0].size = 3;
    attrs[1].disabled = 1;
    assert_ok(open_attrs(attrs, (uint32_t[]){0, 0}, 2));
    touch_pages(PAGES);
    start(opened);
    run_on(spawn_thread(NULL), touch_pages, PAGES);
    touch_pages(PAGES);
    assert_faults(exact_total(opened, 1), PAGES);
}

struct passage {
    struct perf_event_attr given;
    struct perf_event_attr asked;
};

static int open_given(void *context) {
    const struct perf_event_attr *attr = &((struct passage *)context)->given;
    struct perf_set *set = NULL;
    const int result = perf_set_open_attrs(attr, NULL, 1, sizeof *attr, THREAD(), &set, &failure);
    perf_set_close(set);
    return result;
}

static int note_sampling_attr(const struct seccomp_data *call, void *context) {
    if (attr_of(call) && attr_of(call)->sample_period != 0) {
        ((struct passage *)context)->asked = *attr_of(call);
    }
    return 0;
}

TEST(every_other_field_reaches_the_kernel_unchanged) {
    struct passage passage = {.given = faults_attr};
    passage.given.sample_period = 1234;
    passage.given.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_ADDR;
    passage.given.wakeup_events = 7;
    passage.given.config2 = 99;
    passage.given.pinned = passage.given.mmap = passage.given.exclude_idle = 1;
    passage.given.enable_on_exec = passage.given.use_clockid = 1;
    passage.given.clockid = CLOCK_MONOTONIC;
    assert_ok(intercept(open_given, note_sampling_attr, &passage));
    passage.asked.size = 0;
    passage.asked.disabled = 0;
    passage.asked.read_format = 0;
    assert_memory_equal(&passage.asked, &passage.given, sizeof passage.given);
}

TEST(options_apply_to_attrs_too) {
    const struct perf_event_attr attrs[] = {
        clock_attr, {.type = PERF_TYPE_SOFTWARE, .config = 9999, .exclude_kernel = 1}};
    assert_refused(open_attrs(attrs, NULL, 2), UNSUPPORTED);
    assert_int_equal(failure.event, 1);
    assert_ok(open_sized(attrs, NULL, 2, sizeof *attrs,
                         THREAD(.flags = PERF_SET_BEST_EFFORT, .sample_hz = 49)));
    assert_int_equal(event_of(opened, 0).sample_hz, 49);
    assert_int_equal(total_of(opened, 1).state, PERF_SET_STATE_UNSUPPORTED);
}

TEST(attrs_from_an_older_header_work) {
    char attrs[2][PERF_ATTR_SIZE_VER0];
    memcpy(attrs[0], &clock_attr, sizeof attrs[0]);
    memcpy(attrs[1], &faults_attr, sizeof attrs[1]);
    assert_ok(open_sized(attrs, NULL, 2, sizeof attrs[0], THREAD()));
    count_pages(opened, PAGES);
    assert_faults(exact_total(opened, 1), PAGES);
}

TEST(attrs_from_a_newer_header_work_unless_they_use_what_is_new) {
    struct {
        struct perf_event_attr known;
        uint64_t unknown[32];
    } attrs[] = {{clock_attr}, {faults_attr}};
    assert_ok(open_sized(attrs, NULL, 2, sizeof attrs[0], THREAD()));
    assert_int_equal(event_of(opened, 1).config, PERF_COUNT_SW_PAGE_FAULTS);
    attrs[1].unknown[31] = 1;
    assert_refused(open_sized(attrs, NULL, 2, sizeof attrs[0], THREAD()), INVALID_ARGUMENT);
}

TEST(no_attrs_or_too_many_are_refused) {
    static struct perf_event_attr many[PERF_SET_MAX_EVENTS + 1];
    assert_refused(open_attrs(NULL, NULL, 1), INVALID_ARGUMENT);
    assert_refused(open_attrs(many, NULL, 0), INVALID_ARGUMENT);
    assert_refused(open_sized(many, NULL, 1, 0, THREAD()), INVALID_ARGUMENT);
    assert_refused(open_attrs(many, NULL, LENGTH(many)), LIMIT);
    assert_refused(open_attrs(many, NULL, SIZE_MAX), LIMIT);
}
