/* SPDX-License-Identifier: MIT */
/* Events that sysfs describes. The made-up PMUs have the software type, so they really count. */
#include "support/support.h"

#include <sys/stat.h>

static void describe_pmu(const char *name, const char *cpumask) {
    const char *folder = text(PMUS_PATH "/%s", name);
    const char *files[][2] = {
        {"type", "1\n"},
        {"format/event", "config:0-1\n"},
        {"format/split", "config:2,8-9\n"},
        {"format/flag", "config:3\n"},
        {"events/Touches", "event=0x2\n"},
        {"events/Touches.scale", "6.103515625e-5\n"},
        {"events/Touches.unit", "MiB\n"},
        {"events/ticks", "event=0\n"},
    };
    mkdir(folder, 0755);
    mkdir(text("%s/format", folder), 0755);
    mkdir(text("%s/events", folder), 0755);
    for (size_t i = 0; i < LENGTH(files); i++) {
        write_file(text("%s/%s", folder, files[i][0]), files[i][1]);
    }
    if (cpumask) {
        write_file(text("%s/cpumask", folder), cpumask);
    }
}

static void describe_only_pmu(const char *cpumask) {
    cover_folder(PMUS_PATH);
    describe_pmu("made_up", cpumask);
}

static uint64_t config_of(const char *event) {
    struct perf_set *set = open_set(text("%s,dummy", event), THREAD(.flags = PERF_SET_BEST_EFFORT));
    return event_of(set, 0).config;
}

TEST(a_pmu_takes_a_whole_config) {
    struct perf_set *set = open_set("software/config=2/", THREAD());
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 0), PAGES);
    assert_string_equal(event_of(set, 0).name, "software/config=2/");
}

TEST(the_time_stamp_counter_counts_by_any_of_its_names) {
    require(NEEDS_MSR);
    struct perf_set *set = open_started("msr/tsc/,msr/event=0/,msr/TSC/,tsc", THREAD());
    spin(5);
    for (uint32_t event = 0; event < 4; event++) {
        assert_int_equal(event_of(set, event).type, read_number(PMUS_PATH "/msr/type"));
        assert_true(exact_total(set, event) > 500000);
    }
}

TEST(a_named_event_has_its_scale_and_unit) {
    describe_only_pmu(NULL);
    struct perf_set *set = open_set("made_up/Touches/,made_up/touches/,TOUCHES", THREAD());
    count_pages(set, PAGES);
    for (uint32_t event = 0; event < 3; event++) {
        assert_faults(exact_total(set, event), PAGES);
        assert_string_equal(event_of(set, event).unit, "MiB");
        assert_true(event_of(set, event).scale == 1.0 / 16384);
    }
}

TEST(terms_go_to_the_bits_that_sysfs_gives) {
    describe_only_pmu(NULL);
    assert_int_equal(config_of("made_up/event=3/"), 0x3);
    assert_int_equal(config_of("made_up/event=1,flag/"), 0x9);
    assert_int_equal(config_of("made_up/split=5/"), 0x204);
    assert_int_equal(config_of("made_up/Touches,flag/"), 0xa);
}

TEST(a_value_too_wide_for_its_term_is_refused) {
    describe_only_pmu(NULL);
    assert_refused(try_open("made_up/event=4/", THREAD()), SYNTAX);
}

TEST(a_misspelt_pmu_event_gets_the_nearest_name) {
    describe_only_pmu(NULL);
    assert_refused(try_open("made_up/tiks/", THREAD()), UNKNOWN_EVENT);
    assert_says("ticks");
}

TEST(a_name_without_its_number_sums_all_such_pmus) {
    cover_folder(PMUS_PATH);
    describe_pmu("made_up_0", NULL);
    describe_pmu("made_up_1", NULL);
    struct perf_set *set = open_set("made_up/Touches/,made_up_1/Touches/", THREAD());
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 0), 2L * PAGES);
    assert_faults(exact_total(set, 1), PAGES);
}

TEST(a_pmu_is_opened_only_on_its_cpumask) {
    const int cpu = usable_cpu(usable_cpu_count() - 1);
    describe_only_pmu(text("%d\n", cpu));
    struct perf_set *set = open_started("made_up/ticks/", SYSTEM());
    assert_int_equal(info_of(set).fds, 1);
    assert_int_equal(total_on_cpu(set, 0, cpu).state, PERF_SET_STATE_EXACT);
}

TEST(a_cpumask_that_is_a_range_means_each_cpu_in_it) {
    require(NEEDS_SMP);
    describe_only_pmu(text("%s", read_file(ONLINE_PATH)));
    assert_int_equal(info_of(open_set("made_up/ticks/", SYSTEM())).fds, online_cpu_count());
}
