/* SPDX-License-Identifier: MIT */
/* Metrics: their formulas, their events, and their values. */
#include "support/meters.h"

#include <math.h>

static struct perfattach_metric_value values[PERFATTACH_METRICS_MAX];

#define EXACT(index, count)                                                                        \
    {.value = (count),                                                                             \
     .enabled_ns = 1,                                                                              \
     .running_ns = 1,                                                                              \
     .state = PERF_SET_STATE_EXACT,                                                                \
     .event = (index)}

static void close_metrics(void *metrics) {
    perfattach_metrics_close(metrics);
}

static struct perfattach_metrics *open_metrics(const char *list) {
    struct perfattach_metrics *metrics = NULL;
    assert_ok(perfattach_metrics_open(list, &metrics, &failure));
    defer(close_metrics, metrics);
    return metrics;
}

static int try_metrics(const char *list) {
    struct perfattach_metrics *metrics = NULL;
    const int result = perfattach_metrics_open(list, &metrics, &failure);
    assert_int_equal(metrics == NULL, result < 0);
    perfattach_metrics_close(metrics);
    return result;
}

static struct perfattach_metrics_info metrics_info(const struct perfattach_metrics *metrics) {
    struct perfattach_metrics_info info;
    assert_ok(perfattach_metrics_get_info(metrics, &info, sizeof info, &failure));
    return info;
}

static const char *events_for(const char *list) {
    return metrics_info(open_metrics(list)).events;
}

static struct perfattach_metric_value compute(const struct perfattach_metrics *metrics,
                                              const struct perf_set_count *rows, size_t count,
                                              uint64_t elapsed_ns) {
    const int computed = assert_ok(perfattach_metrics_compute(metrics, rows, count, sizeof *rows,
                                                              elapsed_ns, INTO(values), &failure));
    assert_int_equal(values[computed - 1].metric, computed - 1);
    return values[computed - 1];
}

/* The last metric, where the first event counts 12 and the second 3, in two seconds. */
static const char *result_of(const char *list) {
    const struct perf_set_count rows[] = {EXACT(0, 12), EXACT(1, 3)};
    const struct perfattach_metric_value value =
        compute(open_metrics(list), rows, LENGTH(rows), 2000000000);
    assert_int_equal(isnan(value.value) != 0, value.state == PERF_SET_STATE_NOT_COUNTED);
    return isnan(value.value) ? "none" : text("%g", value.value);
}

TEST(formulas_follow_the_rules_of_arithmetic) {
    static const char *const cases[][2] = {
        {"x=faults + cs * 2", "18"},
        {"x=(faults + cs) * 2", "30"},
        {"x=faults - cs - 1", "8"},
        {"x=faults/cs/2", "2"},
        {"x=-faults * -cs - -1", "37"},
        {"x=2-faults", "-10"},
        {"x=faults * 1e3 + .5 + 25E-2", "12000.8"},
        {"x=min(faults, cs) + 10 * max(faults, cs)", "123"},
        {"x=faults / duration_time", "6"},
        {" x =\tpage-faults / context\\-switches\r\n", "4"},
        {"x='software/config=2,period=9/' / \"cs\"", "4"},
        {"x=faults:u / faults:k", "4"},
        {"a=faults + cs,b=a * 2,,", "30"},
        {"x=2 * IPC", "8"},
        {"x=faults / (cs - 3)", "none"},
        {"x=min(1, faults / 0)", "none"},
        {"x=faults * 1e308", "none"},
        {"ipc", "4"},
        {"branch-miss-rate", "400"},
        {"cache_miss_rate", "400"},
        {"mpki", "4000"},
        {"ghz", "4"},
        {"cpus-utilized", "6e-09"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_string_equal(text("%s: %s", cases[i][0], result_of(cases[i][0])),
                            text("%s: %s", cases[i][0], cases[i][1]));
    }
}

TEST(a_malformed_list_says_what_is_wrong) {
    static const char *const cases[][2] = {
        {" , ", "is empty"},
        {"=faults", "needs a name"},
        {"a b=faults", "needs a name"},
        {"x=", "an event or a number is missing at the end"},
        {"x=faults +", "missing at the end"},
        {"x=faults cs", "missing before 'cs'"},
        {"x=(faults", "')' is missing"},
        {"x=faults)", "before ')'"},
        {"x=min(faults)", "',' is missing"},
        {"x='faults", "not closed"},
        {"x=software/config=2/", "in quotes"},
        {"x='faults,cs'", "several events"},
        {"x='{faults}'", "not one event"},
        {"x=1 / duration_time", "names no event"},
        {"x=faults,x=cs", "same name"},
        {"ipc:p", "only the modifiers"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_refused(try_metrics(cases[i][0]), SYNTAX);
        assert_says(cases[i][1]);
    }
    assert_refused(try_metrics("branch-mis-rate"), UNKNOWN_EVENT);
    assert_says("branch-miss-rate");
    assert_refused(try_metrics("x=faults-cs"), UNKNOWN_EVENT);
    assert_says("spaces around the minus");
    assert_refused(try_metrics("a=b,b=faults"), UNKNOWN_EVENT);
}

static const char *many_metrics(int count) {
    const char *list = "";
    for (int i = 0; i < count; i++) {
        list = text("%sm%d=cs,", list, i);
    }
    return list;
}

TEST(lists_and_formulas_have_limits) {
    assert_int_equal(try_metrics(many_metrics(PERFATTACH_METRICS_MAX)), PERFATTACH_METRICS_MAX);
    assert_refused(try_metrics(many_metrics(PERFATTACH_METRICS_MAX + 1)), LIMIT);
    assert_refused(try_metrics(text("x=cs%*s", PERF_SET_MAX_EVENTS_LENGTH, "")), LIMIT);
    char *deep = text("x=%*s", 60000, "cs");
    memset(deep + 2, '(', 50000);
    assert_refused(try_metrics(deep), LIMIT);
    assert_says("nests");
    assert_refused(try_metrics("a=cs+cs+cs+cs,b=a+a+a+a,c=b+b+b+b,d=c+c+c+c,e=d+d+d+d"), LIMIT);
    assert_says("operands");
}

TEST(a_metrics_events_are_a_group_that_others_share) {
    assert_string_equal(events_for("ipc,ipc"), "{instructions,cycles}:W");
    assert_string_equal(events_for("ipc,ipc:u"),
                        "{instructions,cycles}:W,{instructions,cycles}:Wu");
    assert_string_equal(events_for("ipc,x=branches / cycles / instructions"),
                        "{branches,cycles,instructions}:W");
    /* A clock that waited for hardware counters would be an estimate. */
    assert_string_equal(events_for("ghz,cpus-utilised"), "{cycles,task-clock}:W,{task-clock}:W");
    assert_string_equal(result_of("a=faults / cs,b=cs / faults"), "0.25");
    const struct perfattach_metrics_info info = metrics_info(open_metrics("ipc,ghz,cpi=1 / ipc"));
    assert_int_equal(info.event_count, 4);
    assert_int_equal(info.metrics, 3);
}

TEST(metrics_describe_themselves) {
    struct perfattach_metric list[2];
    const struct perfattach_metrics *metrics = open_metrics("GHz:u, mine = cs * 2 ");
    assert_int_equal(assert_ok(perfattach_metrics_get_list(metrics, INTO(list), &failure)), 2);
    assert_string_equal(list[0].name, "ghz:u");
    assert_string_equal(list[0].unit, "GHz");
    assert_string_equal(list[0].unsupported, "");
    assert_string_equal(list[1].name, "mine");
    assert_string_equal(list[1].formula, "cs * 2");
    assert_string_equal(list[1].description, "");
}

TEST(a_value_has_the_worst_state_and_all_the_flags_of_its_inputs) {
    enum { PARTIAL = PERF_SET_COUNT_PARTIAL, SUBSTITUTED = PERF_SET_COUNT_SUBSTITUTED };
    static const struct {
        uint32_t input, flags, state;
        int32_t blamed;
    } cases[] = {
        {PERF_SET_STATE_EXACT, PERF_SET_COUNT_USER_ONLY, PERF_SET_STATE_EXACT, -1},
        {PERF_SET_STATE_SCALED, 0, PERF_SET_STATE_SCALED, -1},
        {PERF_SET_STATE_EXACT, PARTIAL, PERF_SET_STATE_EXACT, 1},
        {PERF_SET_STATE_NOT_COUNTED, 0, PERF_SET_STATE_NOT_COUNTED, 1},
        {PERF_SET_STATE_UNSUPPORTED, 0, PERF_SET_STATE_UNSUPPORTED, 1},
        {PERF_SET_STATE_EXACT, SUBSTITUTED, PERF_SET_STATE_UNSUPPORTED, 1},
    };
    const struct perfattach_metrics *metrics = open_metrics("ipc");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct perf_set_count rows[] = {
            EXACT(0, 12),
            {.value = 3, .state = cases[i].input, .flags = cases[i].flags, .event = 1}};
        const struct perfattach_metric_value value = compute(metrics, rows, 2, 0);
        assert_int_equal(value.state, cases[i].state);
        assert_int_equal(value.flags, cases[i].flags);
        assert_int_equal(value.event, cases[i].blamed);
        const bool has_value =
            value.state == PERF_SET_STATE_EXACT || value.state == PERF_SET_STATE_SCALED;
        assert_true(has_value ? value.value == 4 : isnan(value.value));
    }
    assert_int_equal(compute(metrics, NULL, 0, 0).state, PERF_SET_STATE_NOT_COUNTED);
    const struct perf_set_count clock = EXACT(0, 5);
    assert_int_equal(compute(open_metrics("x=cs * duration_time"), &clock, 1, 0).state,
                     PERF_SET_STATE_NOT_COUNTED);
}

TEST(rows_of_one_event_are_summed_before_the_formula) {
    const struct perfattach_metrics *metrics = open_metrics("ipc");
    /* A CPU that the target never ran on takes nothing away. One that got no counter does. */
    const struct perf_set_count rows[] = {EXACT(1, 1),
                                          EXACT(0, 10),
                                          EXACT(2, 999),
                                          EXACT(0, 2),
                                          EXACT(1, 3),
                                          {.event = 0},
                                          {.enabled_ns = 5, .event = 1}};
    assert_true(compute(metrics, rows, LENGTH(rows) - 1, 0).value == 3);
    assert_int_equal(values[0].flags, 0);
    assert_int_equal(compute(metrics, rows, LENGTH(rows), 0).flags, PERF_SET_COUNT_PARTIAL);
}

TEST(bad_arguments_are_refused) {
    const struct perfattach_metrics *metrics = open_metrics("ipc,ghz");
    const struct perf_set_count row = EXACT(0, 1);
    struct perfattach_metric one[1];
    assert_refused(try_metrics(NULL), INVALID_ARGUMENT);
    assert_refused(perfattach_metrics_open("ipc", NULL, &failure), INVALID_ARGUMENT);
    assert_refused(perfattach_metrics_get_list(metrics, INTO(one), &failure), CAPACITY);
    assert_refused(perfattach_metrics_compute(NULL, &row, 1, sizeof row, 0, INTO(values), &failure),
                   INVALID_ARGUMENT);
    assert_refused(
        perfattach_metrics_compute(metrics, NULL, 1, sizeof row, 0, INTO(values), &failure),
        INVALID_ARGUMENT);
    assert_refused(perfattach_metrics_compute(metrics, &row, 1, 8, 0, INTO(values), &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_metrics_compute(metrics, &row, 1, sizeof row, 0, values, 1,
                                              sizeof values[0], &failure),
                   CAPACITY);
}

TEST(a_sets_rows_give_the_known_answer_in_total_and_by_cpu) {
    const struct perfattach_metrics *metrics = open_metrics("cpus-utilised,half=page-faults / 2");
    struct perf_set *set = open_set(text("%s,minor-faults", metrics_info(metrics).events),
                                    THREAD(.flags = PERF_SET_PER_CPU));
    for (int i = 0; i < 2; i++) {
        pin_to_cpu(usable_cpu(i % usable_cpu_count()));
        count_pages(set, PAGES);
    }
    assert_memory_equal(event_of(set, 0).name, "task-clock", sizeof "task-clock" - 1);
    assert_null(strchr(event_of(set, 0).name, 'W'));
    static struct perf_set_count rows[3 * CPU_SETSIZE];
    const int count =
        assert_ok(perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    const struct perfattach_metric_value half =
        compute(metrics, rows, (size_t)count, 4 * exact_total(set, 0));
    assert_faults((uint64_t)half.value, PAGES);
    assert_int_equal(half.flags & PERF_SET_COUNT_PARTIAL, 0);
    assert_true(fabs(values[0].value - 0.25) < 1e-9);
}

TEST_EACH_METHOD(each_cgroup_of_a_meter_has_its_own_value) {
    const char *root = make_cgroup(NULL);
    const char *cgroups[] = {make_cgroup(root), make_cgroup(root)};
    struct target *members[] = {spawn_in(cgroups[0]), spawn_in(cgroups[1])};
    const struct perfattach_metrics *metrics =
        open_metrics("cpus-utilised,mean=(page-faults + minor-faults) / 2");
    struct perfattach_meter *meter =
        start_meter(metrics_info(metrics).events, METER_OPTS(.root = root, .method = method));
    for (long i = 0; i < 2; i++) {
        run_on(members[i], touch_pages, PAGES << i);
    }
    const struct reading *reading = read_cgroups(meter, 0);
    for (long i = 0; i < 2; i++) {
        const struct perf_set_count *rows = counts_of(reading, cgroups[i]);
        assert_faults((uint64_t)compute(metrics, rows, 3, 2 * rows[0].value).value, PAGES << i);
        assert_true(fabs(values[0].value - 0.5) < 1e-9);
    }
}

TEST(without_a_pmu_only_software_metrics_have_values) {
    require(NEEDS_NO_PMU);
    assert_refused(try_metrics("topdown"), NO_PMU);
    assert_refused(try_metrics("x=2 * topdown-retiring"), NO_PMU);
    const struct perfattach_metrics *metrics = open_metrics("topdown,ghz,all=faults");
    struct perf_set *set =
        open_set(metrics_info(metrics).events, THREAD(.flags = PERF_SET_BEST_EFFORT));
    count_pages(set, PAGES);
    struct perf_set_count rows[3];
    assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure));
    assert_faults((uint64_t)compute(metrics, rows, 3, 0).value, PAGES);
    for (int i = 0; i < 5; i++) {
        assert_int_equal(values[i].state, PERF_SET_STATE_UNSUPPORTED);
    }
    assert_int_equal(explain(set, (uint32_t)values[4].event), PERFATTACH_REASON_NO_PMU);
    struct perfattach_metric list[6];
    assert_ok(perfattach_metrics_get_list(metrics, INTO(list), &failure));
    assert_string_equal(list[0].formula, "");
    assert_non_null(strstr(list[0].unsupported, "no hardware counters"));
}

TEST(the_catalog_lists_metrics_with_why_they_cannot_be_counted) {
    require(NEEDS_NO_PMU);
    const struct perfattach_catalog_opts opts = {.size = sizeof opts,
                                                 .kinds = PERFATTACH_EVENT_METRIC};
    struct perfattach_catalog *catalog = NULL;
    assert_ok(perfattach_catalog_open(&opts, &catalog, &failure));
    struct perfattach_catalog_entry entries[32];
    const int count = assert_ok(perfattach_catalog_get_entries(catalog, INTO(entries), &failure));
    assert_int_equal(count, 14);
    for (int i = 0; i < count; i++) {
        assert_int_equal(entries[i].kind, PERFATTACH_EVENT_METRIC);
        assert_int_equal(entries[i].reason, strcmp(entries[i].name, "cpus-utilised") == 0
                                                ? PERFATTACH_REASON_NONE
                                                : PERFATTACH_REASON_NO_PMU);
    }
    perfattach_catalog_close(catalog);
}
