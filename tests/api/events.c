/* SPDX-License-Identifier: MIT */
/* What each generic name, preset, modifier and term means. */
#include "support/support.h"

#define CACHE(cache, operation, result)                                                            \
    (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |                       \
     PERF_COUNT_HW_CACHE_RESULT_##result << 16)

struct meaning {
    const char *names; /* The reported name, then others for the same event. */
    uint32_t config;
};

/* With an event that always opens behind it, so that this works with or without a PMU. */
static struct perf_set_event describe(const char *event) {
    return event_of(open_set(text("%s,dummy", event), THREAD(.flags = PERF_SET_BEST_EFFORT)), 0);
}

static void assert_meanings(uint32_t type, const struct meaning *meanings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *rest = text("%s", meanings[i].names);
        const char *reported = rest;
        for (const char *name; (name = strsep(&rest, " "));) {
            const struct perf_set_event event = describe(name);
            assert_string_equal(event.name, reported);
            assert_int_equal(event.type, type);
            /* A hybrid machine has its PMU in the upper half. */
            assert_int_equal((uint32_t)event.config, meanings[i].config);
        }
    }
}

TEST(hardware_names_have_perfs_meanings) {
    static const struct meaning meanings[] = {
        {"cycles cpu-cycles CYCLES Cpu_Cycles", PERF_COUNT_HW_CPU_CYCLES},
        {"instructions", PERF_COUNT_HW_INSTRUCTIONS},
        {"cache-references", PERF_COUNT_HW_CACHE_REFERENCES},
        {"cache-misses", PERF_COUNT_HW_CACHE_MISSES},
        {"branches branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
        {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
        {"bus-cycles", PERF_COUNT_HW_BUS_CYCLES},
        {"stalled-cycles-frontend idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
        {"stalled-cycles-backend idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
        {"ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES},
    };
    assert_meanings(PERF_TYPE_HARDWARE, meanings, LENGTH(meanings));
}

TEST(cache_names_have_perfs_meanings) {
    static const struct meaning meanings[] = {
        {"L1-dcache-loads l1_DCACHE_loads", CACHE(L1D, READ, ACCESS)},
        {"L1-dcache-load-misses l1d-read-miss", CACHE(L1D, READ, MISS)},
        {"L1-dcache-prefetches", CACHE(L1D, PREFETCH, ACCESS)},
        {"L1-icache-load-misses", CACHE(L1I, READ, MISS)},
        {"LLC-store-misses llc-store-misses", CACHE(LL, WRITE, MISS)},
        {"dTLB-load-misses", CACHE(DTLB, READ, MISS)},
        {"iTLB-loads", CACHE(ITLB, READ, ACCESS)},
        {"branch-load-misses", CACHE(BPU, READ, MISS)},
        {"node-stores", CACHE(NODE, WRITE, ACCESS)},
    };
    assert_meanings(PERF_TYPE_HW_CACHE, meanings, LENGTH(meanings));
}

TEST(software_names_have_perfs_meanings) {
    static const struct meaning meanings[] = {
        {"cpu-clock", PERF_COUNT_SW_CPU_CLOCK},
        {"task-clock Task_Clock", PERF_COUNT_SW_TASK_CLOCK},
        {"page-faults faults PAGE-FAULTS", PERF_COUNT_SW_PAGE_FAULTS},
        {"minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN},
        {"major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
        {"context-switches cs", PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"cpu-migrations migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
        {"alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS},
        {"emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS},
        {"cgroup-switches", PERF_COUNT_SW_CGROUP_SWITCHES},
        {"dummy", PERF_COUNT_SW_DUMMY},
        {"bpf-output", PERF_COUNT_SW_BPF_OUTPUT},
    };
    assert_meanings(PERF_TYPE_SOFTWARE, meanings, LENGTH(meanings));
}

TEST(a_raw_code_is_hexadecimal) {
    assert_int_equal(describe("r01c2").config, 0x1c2);
    assert_int_equal(describe("r0x1c2").config, 0x1c2);
    assert_string_equal(describe("r01c2").name, "r01c2");
}

TEST(the_clocks_count_nanoseconds_and_other_events_have_no_unit) {
    assert_string_equal(describe("cpu-clock").unit, "ns");
    assert_string_equal(describe("task-clock").unit, "ns");
    assert_string_equal(describe("page-faults").unit, "");
    assert_true(describe("task-clock").scale == 1 && describe("page-faults").scale == 1);
}

/* Writes a set back as an event string. */
static const char *spell(struct perf_set *set) {
    struct perf_set_group groups[16];
    const int count = assert_ok(perf_set_get_groups(set, INTO(groups), &failure));
    const char *all = "";
    for (int i = 0; i < count; i++) {
        const char *members = "";
        for (uint32_t j = 0; j < groups[i].events; j++) {
            const struct perf_set_event event = event_of(set, groups[i].first_event + j);
            assert_int_equal(event.group, i);
            members = text("%s,%s", members, event.name);
        }
        all = groups[i].events > 1 ? text("%s,{%s}", all, members + 1) : text("%s%s", all, members);
    }
    return all + 1;
}

static void assert_expands(const char *events, const char *expected) {
    assert_string_equal(spell(open_set(events, THREAD())), expected);
}

TEST(spaces_around_commas_and_braces_make_no_difference) {
    assert_expands(" { task-clock , faults } ,\tminor-faults ",
                   "{task-clock,page-faults},minor-faults");
}

TEST(an_event_may_appear_twice) {
    assert_expands("faults,faults", "page-faults,page-faults");
}

TEST(the_hardware_preset_is_ten_events_with_cycles_and_instructions_grouped) {
    assert_expands(PERF_SET_PRESET_HARDWARE ",dummy",
                   "{cycles,instructions},cache-references,cache-misses,branches,branch-misses,"
                   "bus-cycles,stalled-cycles-frontend,stalled-cycles-backend,ref-cycles,dummy");
}

TEST(the_cache_preset_is_loads_and_their_misses) {
    assert_expands(PERF_SET_PRESET_CACHE ",dummy",
                   "L1-dcache-loads,L1-dcache-load-misses,L1-icache-loads,L1-icache-load-misses,"
                   "LLC-loads,LLC-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
                   "iTLB-load-misses,dummy");
}

TEST(the_software_preset_is_one_group_that_counts) {
    struct perf_set *set = open_set(PERF_SET_PRESET_SOFTWARE, THREAD());
    assert_string_equal(spell(set), "{task-clock,context-switches,cpu-migrations,page-faults,"
                                    "minor-faults,major-faults}");
    count_pages(set, PAGES);
    assert_faults(exact_total(set, 3), PAGES);
    assert_faults(exact_total(set, 4), PAGES);
}

TEST(a_preset_takes_modifiers_and_any_letter_case) {
    struct perf_set *set = open_set("@Software:u,page-faults", THREAD());
    assert_string_equal(event_of(set, 3).name, "page-faults:u");
    assert_true(event_of(set, 3).flags & PERF_SET_COUNT_USER_ONLY);
    assert_string_equal(event_of(set, 6).name, "page-faults");
}

TEST(a_groups_modifiers_stay_part_of_each_members_name) {
    assert_expands("{faults,minor-faults}:u,faults:uD",
                   "{page-faults:u,minor-faults:u},page-faults:uD");
}

struct watched_open {
    const char *events;
    struct perf_event_attr asked;
};

static int open_and_close(void *context) {
    struct perf_set *set = NULL;
    const int result =
        perf_set_open(((struct watched_open *)context)->events, THREAD(), &set, NULL);
    perf_set_close(set);
    return result;
}

static int note_first_attr(const struct seccomp_data *call, void *context) {
    struct watched_open *watched = context;
    if (attr_of(call) && watched->asked.size == 0) {
        watched->asked = *attr_of(call);
    }
    return 0;
}

/* What the kernel is asked for, whether or not it agrees. */
static struct perf_event_attr attr_for(const char *events) {
    struct watched_open watched = {.events = events};
    intercept(open_and_close, note_first_attr, &watched);
    assert_int_not_equal(watched.asked.size, 0);
    return watched.asked;
}

static const char *modes_of(const char *events) {
    const struct perf_event_attr attr = attr_for(events);
    return text("%s%s%s", attr.exclude_user ? "" : "u", attr.exclude_kernel ? "" : "k",
                attr.exclude_hv ? "" : "h");
}

TEST(mode_modifiers_exclude_the_other_modes) {
    assert_string_equal(modes_of("faults"), "ukh");
    assert_string_equal(modes_of("faults:u"), "u");
    assert_string_equal(modes_of("faults:k"), "k");
    assert_string_equal(modes_of("faults:h"), "h");
    assert_string_equal(modes_of("faults:ku"), "uk");
    assert_string_equal(modes_of("software/config=2/u"), "u");
}

TEST(other_modifiers_reach_the_kernel) {
    assert_true(attr_for("faults:G").exclude_host && !attr_for("faults:G").exclude_guest);
    assert_true(attr_for("faults:H").exclude_guest && !attr_for("faults:H").exclude_host);
    assert_true(attr_for("faults:I").exclude_idle);
    assert_true(attr_for("faults:D").pinned);
    assert_true(attr_for("{faults,minor-faults}:e").exclusive);
    assert_int_equal(attr_for("faults:p").precise_ip, 1);
    assert_int_equal(attr_for("faults:ppp").precise_ip, 3);
}

TEST(config_terms_set_whole_fields) {
    const struct perf_event_attr attr = attr_for("software/config=0x5,config1=17,config2/");
    assert_int_equal(attr.type, PERF_TYPE_SOFTWARE);
    assert_int_equal(attr.config, 5);
    assert_int_equal(attr.config1, 17);
    assert_int_equal(attr.config2, 1);
}

TEST(sampling_options_apply_to_leaders_only) {
    struct perf_set *set = open_set("{cpu-clock,faults},task-clock", THREAD(.sample_hz = 49));
    assert_int_equal(event_of(set, 0).sample_hz, 49);
    assert_int_equal(event_of(set, 0).sample_period, 0);
    assert_int_equal(event_of(set, 1).sample_hz, 0);
    assert_int_equal(event_of(set, 2).sample_hz, 49);
}

TEST(terms_name_an_event_and_override_the_sets_sampling) {
    struct perf_set *set = open_set("cpu-clock/freq=99,name=tick/,faults/period=7/,faults",
                                    THREAD(.sample_period = 3));
    assert_string_equal(event_of(set, 0).name, "tick");
    assert_int_equal(event_of(set, 0).sample_hz, 99);
    assert_int_equal(event_of(set, 0).sample_period, 0);
    assert_int_equal(event_of(set, 1).sample_period, 7);
    assert_int_equal(event_of(set, 2).sample_period, 3);
}
