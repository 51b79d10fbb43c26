/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static struct CMUnitTest tests[128];
static size_t test_count;

static struct deferred {
    void (*undo)(void *);
    void *object;
} deferred[4096];
static size_t deferred_count;

static int fds_before;
static int mappings_before;
static int threads_before;

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void abort_for(const char *condition, const char *file, int line) {
    print_error("%s:%d: %s does not hold (errno %d)\n", file, line, condition, errno);
    abort();
}

void defer(void (*undo)(void *), void *object) {
    must(deferred_count < LENGTH(deferred));
    deferred[deferred_count++] = (struct deferred){undo, object};
}

void undo_now(void *object) {
    for (size_t i = deferred_count; i-- > 0;) {
        const struct deferred found = deferred[i];
        if (found.object == object) {
            memmove(&deferred[i], &deferred[i + 1], (--deferred_count - i) * sizeof found);
            found.undo(object);
            return;
        }
    }
    fail_with("nothing was deferred for %p", object);
}

static void undo_all(void) {
    end_all_targets();
    while (deferred_count > 0) {
        undo_now(deferred[deferred_count - 1].object);
    }
}

char *text(const char *format, ...) {
    char *result = NULL;
    va_list arguments;
    va_start(arguments, format);
    must(vasprintf(&result, format, arguments) >= 0);
    va_end(arguments);
    defer(free, result);
    return result;
}

static void close_and_free(void *fd) {
    close(*(int *)fd);
    free(fd);
}

int close_later(int fd) {
    assert_return_code(fd, errno);
    int *copy = malloc(sizeof fd);
    *copy = fd;
    defer(close_and_free, copy);
    return fd;
}

void run_in_child(void (*body)(void *), void *argument) {
    /* Settled now, as the child cannot skip and may give up its privileges. */
    require(NEEDS_COUNTING);
    (void)machine_has(NEEDS_ROOT);

    const pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        /* Otherwise a failure would jump into the child's copy of the test runner. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        deferred_count = 0;
        disown_targets();
        body(argument);
        undo_all();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status != 0) {
        fail_with("\nthe child ended with wait status %#x", status);
    }
}

static void drop_root_and_run(void *body) {
    if (geteuid() == 0) {
        become_user(50000 + (getpid() % 10000));
    }
    ((void (*)(void))body)();
}

void run_as_user(void (*body)(void)) {
    require(NEEDS_UNPRIVILEGED);
    require(NEEDS_RESTRICTED);
    run_in_child(drop_root_and_run, (void *)body);
}

double seconds_now(void) {
    struct timespec now;
    must(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

void keep_waiting(double began, const char *condition, const char *file, int line) {
    if (seconds_now() - began > PATIENCE_SECONDS) {
        fail_at(file, line, "gave up waiting for %s", condition);
    }
    usleep(500);
}

static int set_up(void **state) {
    (void)state;
    fds_before = count_fds();
    mappings_before = count_kernel_mappings();
    threads_before = count_threads();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    undo_all();
    unpin();
    assert_int_equal(count_fds(), fds_before);
    assert_int_equal(count_kernel_mappings(), mappings_before);
    /* A joined thread stays listed for a moment. */
    wait_until(count_threads() <= threads_before);
    return 0;
}

void add_test(const char *name, CMUnitTestFunction test) {
    must(test_count < LENGTH(tests));
    tests[test_count++] = (struct CMUnitTest){name, test, set_up, tear_down, NULL};
}

int run_all_tests(void) {
    const char *filter = getenv("TEST_FILTER");
    if (filter && *filter) {
        cmocka_set_test_filter(filter);
    }
    return _cmocka_run_group_tests(program_invocation_short_name, tests, test_count, NULL, NULL) !=
           0;
}
