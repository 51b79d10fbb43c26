/* SPDX-License-Identifier: MIT */
/* Who may do what. Every refusal names a remedy, and each remedy is applied and must work. */
#include "callers.h"

#include <sys/mount.h>

enum { LOWEST_LEVEL = -1, HIGHEST_LEVEL = 3 };

enum { SELF, KERNEL, WHOLE, GROUP, OTHER, TRACEPOINTS, KPROBES, UPROBES, PROGRAMS, CHECKS };

static const struct check checks[CHECKS] = {
    [SELF] = {"count-self", "page-faults", PERF_SET_SCOPE_THREAD},
    [KERNEL] = {"count-kernel", "page-faults:k", PERF_SET_SCOPE_THREAD},
    [WHOLE] = {"count-system", "cpu-clock", PERF_SET_SCOPE_SYSTEM},
    [GROUP] = {"count-cgroup", "cpu-clock", PERF_SET_SCOPE_CGROUP},
    [OTHER] = {"another user's process", "page-faults", PERF_SET_SCOPE_PROCESS, OF_INIT},
    [TRACEPOINTS] = {"tracepoints", "sched:sched_switch", PERF_SET_SCOPE_THREAD},
    [KPROBES] = {"kprobes", "kprobe:kernel_halt", PERF_SET_SCOPE_THREAD},
    [UPROBES] = {"uprobes", "uprobe:" BIN "/test_privileges:probed_function",
                 PERF_SET_SCOPE_THREAD},
    [PROGRAMS] = {"bpf-attach", "cpu-clock", PERF_SET_SCOPE_THREAD, WITH_PROGRAM},
};

/* In the order of the columns in docs/privileges.md. */
static const struct caller users[] = {
    {.uid = NOBODY, .bounding = ALL_CAPABILITIES},
    {.uid = NOBODY, .bounding = ALL_CAPABILITIES, .capabilities = BIT(CAP_PERFMON) | BIT(CAP_BPF)},
    {.uid = 0, .capabilities = ALL_CAPABILITIES},
};

static struct caller at_level(struct caller caller, long level) {
    caller.paranoid = level;
    return caller;
}

static void remount_tracefs(void *options) {
    assert_return_code(mount(NULL, TRACEFS_PATH, NULL, MS_REMOUNT, options), errno);
}

static void open_tracefs(char *options) {
    require(NEEDS_GUEST);
    defer(remount_tracefs, "mode=700,gid=0");
    remount_tracefs(options);
}

static void let_users_read_tracefs(void) {
    open_tracefs(text("mode=750,gid=%d", NOBODY));
}

/* Many remedies lead to the same caller, and emulation is slow. */
static const struct perfattach_error *outcome(struct caller caller, int check) {
    static struct {
        struct caller caller;
        int check;
        struct perfattach_error error;
    } known[1024];
    static size_t count;
    for (size_t i = 0; i < count; i++) {
        if (known[i].check == check && memcmp(&known[i].caller, &caller, sizeof caller) == 0) {
            return &known[i].error;
        }
    }
    assert_true(count < LENGTH(known));
    known[count].caller = caller;
    known[count].check = check;
    known[count].error = attempt(caller, &checks[check]);
    return &known[count++].error;
}

static const char *after(const char *message, const char *words) {
    const char *found = strstr(message, words);
    return found ? found + strlen(words) : NULL;
}

/* Gives the callers that result from following the message in each way that it offers. */
static size_t follow(const char *message, struct caller caller, struct caller remedied[2]) {
    size_t count = 0;
    const bool lifts_filter = after(message, "blocks perf_event_open; allow it");
    caller.filter = lifts_filter ? 0 : caller.filter;
    const char *level = after(message, "set kernel.perf_event_paranoid=");
    if (level) {
        remedied[count++] = at_level(caller, strtol(level, NULL, 10));
    }
    const uint64_t granted = (after(message, "grant CAP_PERFMON") ? BIT(CAP_PERFMON) : 0) |
                             (after(message, "grant CAP_SYS_ADMIN") ? BIT(CAP_SYS_ADMIN) : 0);
    if (granted || (lifts_filter && !level)) {
        caller.capabilities |= granted;
        remedied[count++] = caller;
    }
    return count;
}

static void assert_works(struct caller caller, int check, const char *advice) {
    const struct perfattach_error *error = outcome(caller, check);
    if (error->reason != PERFATTACH_REASON_NONE) {
        fail_with("%s: after \"%s\" comes \"%s\"", checks[check].name, advice, error->message);
    }
}

static void assert_works_or_has_remedies(struct caller caller, int check) {
    const struct perfattach_error *error = outcome(caller, check);
    if (check == PROGRAMS && error->reason != PERFATTACH_REASON_NONE && !*error->message) {
        /* The program did not load. This is the doctor's advice, and then comes the open. */
        caller.capabilities |= BIT(CAP_PERFMON) | BIT(CAP_BPF);
        error = outcome(caller, check);
    }
    if (error->reason == PERFATTACH_REASON_NONE) {
        return;
    }
    struct caller remedied[2];
    const size_t count = follow(error->message, caller, remedied);
    if (count == 0) {
        fail_with("%s: no remedy in \"%s\"", checks[check].name, error->message);
    }
    for (size_t i = 0; i < count; i++) {
        assert_works(remedied[i], check, error->message);
    }
}

static void assert_doctor_agrees(struct caller caller) {
    const char *report = ask_doctor(caller);
    for (int check = 0; check < CHECKS; check++) {
        if (check == OTHER) {
            continue;
        }
        const struct perfattach_error *error = outcome(caller, check);
        const bool ok = error->reason == PERFATTACH_REASON_NONE;
        const char *rest =
            after(report, text("{\"check\":\"%s\",\"ok\":%s,\"reason\":\"%s\",", checks[check].name,
                               ok ? "true" : "false", perfattach_reason_name(error->reason)));
        /* A message starts with the event's name, and the doctor has its own uprobe. */
        const char *cause = *error->message ? strstr(error->message, ": ") : "";
        cause = ok || *cause ? cause : "need CAP_BPF and CAP_PERFMON";
        if (!rest || !memmem(rest, strcspn(rest, "\n"), cause, strlen(cause))) {
            fail_with("%s gave \"%s\", but the doctor says:\n%s", checks[check].name,
                      error->message, report);
        }
    }
}

static void examine(struct caller caller) {
    for (int check = 0; check < CHECKS; check++) {
        assert_works_or_has_remedies(caller, check);
    }
}

static void examine_each_level(struct caller user) {
    let_users_read_tracefs();
    for (long level = LOWEST_LEVEL; level <= HIGHEST_LEVEL; level++) {
        examine(at_level(user, level));
        assert_doctor_agrees(at_level(user, level));
    }
}

TEST(a_user_with_no_capability_succeeds_or_is_told_how_to) {
    examine_each_level(users[0]);
}

TEST(a_user_with_perfmon_and_bpf_succeeds_or_is_told_how_to) {
    examine_each_level(users[1]);
}

TEST(root_succeeds) {
    examine_each_level(users[2]);
}

/* A cell of the table: the levels at which a check works. */
static const char *levels_that_work(struct caller user, int check) {
    long highest = LOWEST_LEVEL - 1;
    for (long level = LOWEST_LEVEL; level <= HIGHEST_LEVEL; level++) {
        if (outcome(at_level(user, level), check)->reason == PERFATTACH_REASON_NONE) {
            assert_int_equal(++highest, level);
        }
    }
    if (highest < LOWEST_LEVEL) {
        return "never";
    }
    return highest == HIGHEST_LEVEL ? "always" : text("up to %ld", highest);
}

TEST(the_table_in_the_manual_is_what_the_kernel_does) {
    let_users_read_tracefs();
    for (int check = 0; check < CHECKS; check++) {
        /* Debian's 5.10 still lets CAP_PERFMON make them. */
        if (strcmp(checks[check].name, "uprobes") == 0 && !machine_has(NEEDS_LINUX_5_15)) {
            continue;
        }
        const char *row = text(check == OTHER ? "%s | |" : "`%s` |", checks[check].name);
        for (size_t user = 0; user < LENGTH(users); user++) {
            row = text("%s %s |", row, levels_that_work(users[user], check));
        }
        if (!strstr(read_file(BIN "/privileges.md"), row)) {
            fail_with("docs/privileges.md has no row that ends in: %s", row);
        }
    }
}

/* Opening the machine to every user is more than a holder of CAP_PERFMON has to ask for. */
TEST(at_debians_level_a_user_with_perfmon_is_told_to_lower_it_by_one) {
    require(NEEDS_GUEST);
    const int wanted[] = {SELF, KERNEL, WHOLE, OTHER, KPROBES};
    for (size_t i = 0; i < LENGTH(wanted); i++) {
        failure = *outcome(at_level(users[1], 3), wanted[i]);
        assert_says("set kernel.perf_event_paranoid=2 ");
    }
}

TEST(a_filter_is_named_along_with_whatever_else_is_in_the_way) {
    let_users_read_tracefs();
    for (size_t user = 0; user < LENGTH(users); user++) {
        for (long level = LOWEST_LEVEL; level <= HIGHEST_LEVEL; level++) {
            struct caller caller = at_level(users[user], level);
            caller.filter = level % 2 == 0 ? EPERM : ENOSYS;
            assert_int_equal(outcome(caller, SELF)->reason, PERFATTACH_REASON_SECCOMP);
            examine(caller);
            if (level == 2) {
                assert_doctor_agrees(caller);
            }
        }
    }
}

TEST(the_usual_pod_is_told_of_its_filter_and_of_its_idle_capability) {
    let_users_read_tracefs();
    struct caller pod = {
        .uid = NOBODY, .bounding = BIT(CAP_PERFMON), .paranoid = 2, .filter = EPERM};
    examine(pod);
    assert_doctor_agrees(pod);
    failure = *outcome(pod, WHOLE);
    assert_int_equal(failure.reason, PERFATTACH_REASON_SECCOMP);
    assert_says("bounding set only: make it ambient, or run as uid 0");

    /* Making it ambient is among the remedies above. An exec gives uid 0 its bounding set. */
    pod.filter = 0;
    pod.uid = 0;
    pod.capabilities = pod.bounding;
    assert_works(pod, WHOLE, failure.message);
}

TEST(a_user_who_cannot_read_tracefs_is_told_how_to_remount_it) {
    require(NEEDS_GUEST);
    const struct caller caller = at_level(users[1], 2);
    failure = attempt(caller, &checks[TRACEPOINTS]);
    assert_int_equal(failure.reason, PERFATTACH_REASON_PERMISSION);
    assert_non_null(strstr(ask_doctor(caller), failure.message));
    assert_says("GID " TRACEFS_PATH);
    const char *options = after(failure.message, "mount -o remount,");
    assert_non_null(options);
    open_tracefs(text("%.*s%d", (int)(strstr(options, "GID") - options), options, NOBODY));
    assert_int_equal(attempt(caller, &checks[TRACEPOINTS]).reason, PERFATTACH_REASON_NONE);
}
