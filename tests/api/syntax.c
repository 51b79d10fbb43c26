/* SPDX-License-Identifier: MIT */
/* Event strings that are malformed, misspelt or too large. */
#include "support/support.h"

#include <sys/resource.h>

static void assert_each_is_malformed(const char *const *strings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (try_open(strings[i], THREAD()) >= 0 || failure.reason != PERFATTACH_REASON_SYNTAX) {
            print_error("for \"%s\":\n", strings[i]);
        }
        assert_refused(try_open(strings[i], THREAD()), SYNTAX);
        assert_int_equal(failure.code, EINVAL);
    }
}

#define assert_malformed(...)                                                                      \
    assert_each_is_malformed((const char *[]){__VA_ARGS__}, LENGTH(((const char *[]){__VA_ARGS__})))

TEST(an_empty_list_or_event_is_malformed) {
    assert_malformed("", "  ", ",", "faults,,cs", "{}");
}

TEST(broken_braces_are_malformed) {
    assert_malformed("{faults", "faults}", "{faults,{cs}}", "{faults}{cs}", "{faults}}", "}{",
                     "{faults}cs");
}

TEST(a_preset_cannot_stand_inside_braces) {
    assert_malformed("{@software,faults}");
}

TEST(bad_modifiers_are_malformed) {
    assert_malformed("faults:z", "{faults}:z", "software/config=2/z", "faults:pppp");
}

TEST(only_a_leader_can_be_pinned_or_exclusive) {
    assert_malformed("{task-clock,faults:D}", "{task-clock,faults:e}");
}

TEST(bad_terms_are_malformed) {
    assert_malformed("software/config=2", "software/config=/", "software/config=two/",
                     "software/config=0x10000000000000000/", "faults/period=-1/");
}

TEST(bad_breakpoints_are_malformed) {
    assert_malformed("mem:", "mem:here", "mem:0x1000/3", "mem:0x1000:q");
}

TEST(probes_without_a_place_are_malformed) {
    assert_malformed("kprobe:", "uprobe:", "uprobe:/proc/self/exe", "kprobe:vfs_read+x");
}

TEST(a_typo_gets_the_nearest_name) {
    const char *typos[][2] = {{"page-fautls", "page-faults"},
                              {"instrutions", "instructions"},
                              {"L1-dcache-load-mises", "L1-dcache-load-misses"},
                              {"@sofware", "@software"},
                              {"softwar/config=2/", "software"}};
    for (size_t i = 0; i < LENGTH(typos); i++) {
        assert_refused(try_open(typos[i][0], THREAD()), UNKNOWN_EVENT);
        assert_says(typos[i][1]);
    }
}

TEST(an_error_names_the_event_at_fault) {
    assert_refused(try_open("{task-clock,faults},page-fautls", THREAD()), UNKNOWN_EVENT);
    assert_says("page-fautls");
    assert_int_equal(failure.event, 2);
    assert_int_equal(failure.cpu, -1);
}

TEST(a_typo_is_an_error_even_with_best_effort) {
    assert_refused(try_open("faults,cylces", THREAD(.flags = PERF_SET_BEST_EFFORT)), UNKNOWN_EVENT);
}

TEST(an_unknown_term_is_named) {
    assert_refused(try_open("software/confg=2/", THREAD()), UNKNOWN_EVENT);
    assert_says("confg");
}

static char *repeat(const char *piece, size_t times) {
    const size_t length = strlen(piece);
    char *all = text("%*s", (int)(length * times), "");
    for (size_t i = 0; i < length * times; i++) {
        all[i] = piece[i % length];
    }
    return all;
}

/* assert_refused() checks that each message is one line of valid UTF-8. */
TEST(a_message_stays_clean_text_whatever_it_quotes) {
    const char *names[] = {"a\033[2Jb",
                           "a\nb",
                           "a\xff\xc0\x80z",
                           "a\xc2\x9bz",
                           "a\xed\xa0\x80z",
                           "%s%n",
                           repeat("\xe2\x82\xac", 400),
                           text("x%s", repeat("\xe2\x82\xac", 400))};
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_refused(try_open(names[i], THREAD()), UNKNOWN_EVENT);
    }
}

TEST(the_longest_string_opens_and_a_longer_one_is_refused) {
    assert_ok(try_open(text("%*s", PERF_SET_MAX_EVENTS_LENGTH, "faults"), THREAD()));
    assert_refused(try_open(text("%*s", PERF_SET_MAX_EVENTS_LENGTH + 1, "faults"), THREAD()),
                   LIMIT);
    assert_says("65536");
}

static void open_the_most_events(void *unused) {
    (void)unused;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    struct perf_set *set = open_set(repeat(",faults", PERF_SET_MAX_EVENTS) + 1, THREAD());
    assert_int_equal(info_of(set).events, PERF_SET_MAX_EVENTS);
    start(set);
    touch_pages(10);
    assert_faults(exact_total(set, PERF_SET_MAX_EVENTS - 1), 10);
}

TEST(the_most_events_open_and_count) {
    run_in_child(open_the_most_events, NULL);
}

TEST(one_event_too_many_is_refused) {
    assert_refused(try_open(repeat(",faults", PERF_SET_MAX_EVENTS + 1) + 1, THREAD()), LIMIT);
    assert_says("1024");
}

TEST(the_limit_on_events_applies_after_presets_expand) {
    assert_refused(try_open(repeat(",@hardware", 103) + 1, THREAD()), LIMIT);
}
