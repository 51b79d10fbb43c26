/* SPDX-License-Identifier: MIT */
/* Events that sysfs describes. Made-up PMUs borrow the type of a real one, so they count. */
#include "support/support.h"

#include <sys/stat.h>

static void describe_pmu(const char *name, long type, const char *cpumask) {
    const char *folder = text(PMUS_PATH "/%s", name);
    const char *files[][2] = {
        {"type", text("%ld\n", type)},      {"format/event", "config:0-1\n"},
        {"format/split", "config:2,8-9\n"}, {"format/flag", "config:3\n"},
        {"events/Touches", "event=0x2\n"},  {"events/Touches.scale", "6.103515625e-5\n"},
        {"events/Touches.unit", "MiB\n"},   {"events/ticks", "event=0\n"},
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

static void describe_software_pmu(void) {
    cover_folder(PMUS_PATH);
    describe_pmu("made_up", PERF_TYPE_SOFTWARE, NULL);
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
    describe_software_pmu();
    struct perf_set *set = open_set("made_up/Touches/,made_up/touches/,TOUCHES", THREAD());
    count_pages(set, PAGES);
    for (uint32_t event = 0; event < 3; event++) {
        assert_faults(exact_total(set, event), PAGES);
        assert_string_equal(event_of(set, event).unit, "MiB");
        assert_true(event_of(set, event).scale == 1.0 / 16384);
    }
}

TEST(terms_go_to_the_bits_that_sysfs_gives) {
    describe_software_pmu();
    assert_int_equal(config_of("made_up/event=3/"), 0x3);
    assert_int_equal(config_of("made_up/event=1,flag/"), 0x9);
    assert_int_equal(config_of("made_up/split=5/"), 0x204);
    assert_int_equal(config_of("made_up/Touches,flag/"), 0xa);
}

TEST(a_value_too_wide_for_its_term_is_refused) {
    describe_software_pmu();
    assert_refused(try_open("made_up/event=4/", THREAD()), SYNTAX);
}

TEST(a_misspelt_pmu_event_gets_the_nearest_name) {
    describe_software_pmu();
    assert_refused(try_open("made_up/tiks/", THREAD()), UNKNOWN_EVENT);
    assert_says("ticks");
}

/* Two PMUs whose `ticks` is the time stamp counter. */
static void describe_numbered_pmus(const char *cpumask) {
    require(NEEDS_MSR);
    const long type = read_number(PMUS_PATH "/msr/type");
    cover_folder(PMUS_PATH);
    describe_pmu("uncore_box_0", type, cpumask);
    describe_pmu("uncore_box_1", type, cpumask);
}

TEST(a_name_without_its_number_sums_all_such_pmus) {
    describe_numbered_pmus(text("%d\n", usable_cpu(0)));
    /* The first set runs for all of the time that the second does. */
    struct perf_set *all = open_started("uncore_box/ticks/", SYSTEM());
    struct perf_set *one = open_started("uncore_box_1/ticks/", SYSTEM());
    spin(20);
    stop(one);
    stop(all);
    assert_int_equal(info_of(all).fds, 2);
    assert_true(exact_total(all, 0) >= 2 * exact_total(one, 0));
}

TEST(numbered_pmus_that_cannot_be_summed_are_refused) {
    describe_numbered_pmus(NULL);
    assert_refused(try_open("uncore_box/ticks/", SYSTEM()), UNSUPPORTED);
    assert_says("uncore_box_0");
}

TEST(a_pmu_is_opened_only_on_its_cpumask) {
    const int cpu = usable_cpu(usable_cpu_count() - 1);
    describe_numbered_pmus(text("%d\n", cpu));
    struct perf_set *set = open_started("uncore_box_0/ticks/", SYSTEM());
    assert_int_equal(info_of(set).fds, 1);
    assert_int_equal(total_on_cpu(set, 0, cpu).state, PERF_SET_STATE_EXACT);
}

TEST(a_cpumask_that_is_a_range_means_each_cpu_in_it) {
    require(NEEDS_SMP);
    describe_numbered_pmus(text("%s", read_file(ONLINE_PATH)));
    assert_int_equal(info_of(open_set("uncore_box_0/ticks/", SYSTEM())).fds, online_cpu_count());
}

TEST(a_pmu_with_a_cpumask_cannot_follow_a_task) {
    describe_numbered_pmus(text("%d\n", usable_cpu(0)));
    assert_refused(try_open("uncore_box_0/ticks/", THREAD()), UNSUPPORTED);
    assert_says("system scope");
}
