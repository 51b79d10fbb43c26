/* SPDX-License-Identifier: MIT */
#include "support.h"

enum { POISON = 0xa5 };

struct perfattach_error failure;

void poison_failure(void) {
    memset(&failure, POISON, sizeof failure);
}

int check_ok(int result, const char *file, int line) {
    if (result < 0) {
        fail_at(file, line, "failed with %d (%s): %.*s", result,
                perfattach_reason_name(failure.reason), PERFATTACH_MESSAGE_SIZE, failure.message);
    }
    for (size_t i = 0; i < sizeof failure; i++) {
        if (((const unsigned char *)&failure)[i] != POISON) {
            fail_at(file, line, "a call that succeeded wrote to its error");
        }
    }
    return result;
}

/* Well-formed UTF-8, terminated, not empty, and free of C0 and C1 controls. */
static bool is_one_clean_line(const char message[PERFATTACH_MESSAGE_SIZE]) {
    if (!*message || !memchr(message, '\0', PERFATTACH_MESSAGE_SIZE)) {
        return false;
    }
    for (const unsigned char *next = (const unsigned char *)message; *next;) {
        static const uint32_t least[] = {0x20, UINT32_MAX, 0xa0, 0x800, 0x10000};
        const int lead_bits = __builtin_clz(~((uint32_t)*next << 24));
        uint32_t code = *next++ & (0x7fU >> lead_bits);
        for (int i = 1; i < lead_bits; i++) {
            if ((*next & 0xc0) != 0x80) {
                return false;
            }
            code = code << 6 | (*next++ & 0x3f);
        }
        const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
        if (lead_bits > 4 || code < least[lead_bits] || code == 0x7f || is_surrogate) {
            return false;
        }
    }
    return true;
}

void check_refused(int result, uint32_t reason, const char *file, int line) {
    if (result >= 0) {
        fail_at(file, line, "gave %d, not a failure for %s", result,
                perfattach_reason_name(reason));
    }
    if (failure.code != -result || !is_one_clean_line(failure.message)) {
        fail_at(file, line, "gave %d, with code %d and the message \"%.*s\"", result, failure.code,
                PERFATTACH_MESSAGE_SIZE, failure.message);
    }
    if (failure.reason != reason) {
        fail_at(file, line, "failed for %s, not %s: %s", perfattach_reason_name(failure.reason),
                perfattach_reason_name(reason), failure.message);
    }
    for (size_t i = 0; i < LENGTH(failure.reserved); i++) {
        assert_int_equal(failure.reserved[i], 0);
    }
}

void check_says(const char *words, const char *file, int line) {
    if (!strcasestr(failure.message, words)) {
        fail_at(file, line, "\"%s\" is not in: %s", words, failure.message);
    }
}

void check_faults(uint64_t count, uint64_t pages, const char *file, int line) {
    if (count < pages || count > pages + STRAY_FAULTS) {
        fail_at(file, line, "counted %ju faults for %ju pages", (uintmax_t)count, (uintmax_t)pages);
    }
}

static void require_scope(const struct perf_set_opts *opts) {
    const bool is_task =
        opts && (opts->scope == PERF_SET_SCOPE_THREAD || opts->scope == PERF_SET_SCOPE_PROCESS);
    require(is_task ? NEEDS_COUNTING : NEEDS_ROOT);
}

static void close_untyped(void *set) {
    perf_set_close(set);
}

struct perf_set *adopt_set(struct perf_set *set) {
    assert_non_null(set);
    defer(close_untyped, set);
    return set;
}

void close_set(struct perf_set *set) {
    undo_now(set);
}

struct perf_set *open_set(const char *events, const struct perf_set_opts *opts) {
    require_scope(opts);
    struct perf_set *set = NULL;
    assert_int_equal(assert_ok(perf_set_open(events, opts, &set, &failure)), 0);
    return adopt_set(set);
}

struct perf_set *open_started(const char *events, const struct perf_set_opts *opts) {
    struct perf_set *set = open_set(events, opts);
    start(set);
    return set;
}

const char *repeated(const char *event, int times) {
    const char *list = event;
    for (int i = 1; i < times; i++) {
        list = text("%s,%s", list, event);
    }
    return list;
}

int try_open(const char *events, const struct perf_set_opts *opts) {
    require_scope(opts);
    struct perf_set *set = (struct perf_set *)&failure;
    const int result = perf_set_open(events, opts, &set, &failure);
    assert_true((result < 0) == (set == NULL));
    perf_set_close(set);
    return result;
}

void start(struct perf_set *set) {
    assert_int_equal(assert_ok(perf_set_start(set, &failure)), 0);
}

void stop(struct perf_set *set) {
    assert_int_equal(assert_ok(perf_set_stop(set, &failure)), 0);
}

struct perf_set_info info_of(struct perf_set *set) {
    struct perf_set_info info;
    assert_int_equal(assert_ok(perf_set_get_info(set, &info, sizeof info, &failure)), 0);
    return info;
}

struct perf_set_event event_of(struct perf_set *set, uint32_t event) {
    static struct perf_set_event events[PERF_SET_MAX_EVENTS];
    assert_in_range(event + 1, 1, assert_ok(perf_set_get_events(set, INTO(events), &failure)));
    return events[event];
}

static struct perf_set_count rows[8192];

static struct perf_set_count find_row(int row_count, uint32_t event, int cpu) {
    for (int i = 0; i < row_count; i++) {
        if (rows[i].event == event && rows[i].cpu == cpu) {
            return rows[i];
        }
    }
    fail_with("no row for event %u on CPU %d", event, cpu);
}

struct perf_set_count total_of(struct perf_set *set, uint32_t event) {
    return find_row(assert_ok(perf_set_group_read(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure)),
                    event, -1);
}

struct perf_set_count total_on_cpu(struct perf_set *set, uint32_t event, int cpu) {
    return find_row(
        assert_ok(perf_set_group_read_per_cpu(set, PERF_SET_ALL_GROUPS, INTO(rows), &failure)),
        event, cpu);
}

uint64_t exact_total(struct perf_set *set, uint32_t event) {
    const struct perf_set_count count = total_of(set, event);
    assert_int_equal(count.state, PERF_SET_STATE_EXACT);
    assert_int_equal(count.value, count.raw);
    return count.value;
}

uint32_t flags_of(struct perf_set *set, uint32_t event) {
    const uint32_t flags = total_of(set, event).flags;
    return machine_has(NEEDS_ROOT) ? flags : flags & ~PERF_SET_COUNT_USER_ONLY;
}

uint32_t explain(struct perf_set *set, uint32_t event) {
    poison_failure();
    const int result = perf_set_explain(set, event, &failure, NULL);
    assert_int_equal(result, failure.reason != PERFATTACH_REASON_NONE);
    assert_true(result ? is_one_clean_line(failure.message) : failure.message[0] == '\0');
    return failure.reason;
}

void count_pages(struct perf_set *set, long pages) {
    start(set);
    touch_pages(pages);
    let_time_pass();
    stop(set);
}
