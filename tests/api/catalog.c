/* SPDX-License-Identifier: MIT */
/* Listing the events that the machine offers. */
#include "support/support.h"

#define CATALOG(...)                                                                               \
    (&(struct perfattach_catalog_opts){.size = sizeof(struct perfattach_catalog_opts), __VA_ARGS__})

static struct perfattach_catalog *catalog;
static struct perfattach_catalog_entry *entries;
static int entry_count;

static void close_catalog(void *opened) {
    perfattach_catalog_close(opened);
}

static void list(const struct perfattach_catalog_opts *opts) {
    entry_count = assert_ok(perfattach_catalog_open(opts, &catalog, &failure));
    defer(close_catalog, catalog);
    entries = calloc(entry_count + 1, sizeof *entries);
    defer(free, entries);
    assert_int_equal(assert_ok(perfattach_catalog_get_entries(catalog, entries, entry_count,
                                                              sizeof *entries, &failure)),
                     entry_count);
}

static const struct perfattach_catalog_entry *find(const char *name) {
    for (int i = 0; i < entry_count; i++) {
        if (strcmp(entries[i].name, name) == 0) {
            return &entries[i];
        }
    }
    fail_with("%s is not listed", name);
}

TEST(the_whole_catalog_is_ordered_by_kind_and_has_no_null_string) {
    list(NULL);
    for (int i = 0; i < entry_count; i++) {
        assert_true(i == 0 || entries[i].kind >= entries[i - 1].kind);
        assert_true(entries[i].name && entries[i].aliases && entries[i].description &&
                    entries[i].unit);
    }
    assert_int_equal(find("cycles")->kind, PERFATTACH_EVENT_HARDWARE);
    assert_int_equal(find("LLC-loads")->kind, PERFATTACH_EVENT_CACHE);
    assert_int_equal(find("page-faults")->kind, PERFATTACH_EVENT_SOFTWARE);
    assert_int_equal(find(PERF_SET_PRESET_CACHE)->kind, PERFATTACH_EVENT_PRESET);
}

TEST(only_the_kinds_asked_for_are_listed) {
    list(CATALOG(.kinds = PERFATTACH_EVENT_HARDWARE | PERFATTACH_EVENT_PRESET));
    assert_int_equal(entry_count, 10 + 3);
}

TEST(entries_have_aliases_descriptions_and_units) {
    list(CATALOG(.kinds = PERFATTACH_EVENT_SOFTWARE));
    assert_string_equal(find("context-switches")->aliases, "cs");
    assert_string_equal(find("task-clock")->aliases, "");
    assert_string_equal(find("task-clock")->unit, "ns");
    assert_string_not_equal(find("task-clock")->description, "");
}

TEST(an_entrys_reason_is_what_an_open_gives) {
    list(CATALOG(.kinds = PERFATTACH_EVENT_HARDWARE | PERFATTACH_EVENT_CACHE |
                          PERFATTACH_EVENT_SOFTWARE));
    for (int i = 0; i < entry_count; i++) {
        const bool opens = try_open(entries[i].name, THREAD()) == 0;
        assert_int_equal(entries[i].reason, opens ? PERFATTACH_REASON_NONE : failure.reason);
    }
    assert_int_equal(find("page-faults")->reason, PERFATTACH_REASON_NONE);
}

TEST(pmu_events_are_listed) {
    require(NEEDS_MSR);
    list(CATALOG(.kinds = PERFATTACH_EVENT_PMU));
    assert_int_equal(find("msr/tsc/")->kind, PERFATTACH_EVENT_PMU);
}

TEST(tracepoints_are_listed) {
    require(NEEDS_TRACEPOINTS);
    list(CATALOG(.kinds = PERFATTACH_EVENT_TRACEPOINT));
    assert_int_equal(find(GETPPID_TRACEPOINT)->kind, PERFATTACH_EVENT_TRACEPOINT);
    for (int i = 0; i < entry_count; i++) {
        assert_null(strstr(entries[i].name, ":enable"));
    }
}

TEST(bad_arguments_are_refused) {
    const struct perfattach_catalog_opts *refused[] = {
        &(struct perfattach_catalog_opts){0}, CATALOG(.flags = 1), CATALOG(.kinds = 1U << 31),
        CATALOG(.reserved = 1)};
    for (size_t i = 0; i < LENGTH(refused); i++) {
        catalog = (struct perfattach_catalog *)&catalog;
        assert_refused(perfattach_catalog_open(refused[i], &catalog, &failure), INVALID_ARGUMENT);
        assert_null(catalog);
    }
    assert_refused(perfattach_catalog_open(NULL, NULL, &failure), INVALID_ARGUMENT);
    list(CATALOG(.kinds = PERFATTACH_EVENT_PRESET));
    const size_t size = sizeof *entries;
    assert_refused(perfattach_catalog_get_entries(NULL, entries, 3, size, &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_catalog_get_entries(catalog, NULL, 3, size, &failure),
                   INVALID_ARGUMENT);
    assert_refused(perfattach_catalog_get_entries(catalog, entries, 2, size, &failure), CAPACITY);
    perfattach_catalog_close(NULL);
}
