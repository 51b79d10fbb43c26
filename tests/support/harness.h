/* SPDX-License-Identifier: MIT */
/* Defining tests, and cleaning up after them. */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef stop /* cmocka 2 has a macro of this name */

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Defines a test. It fails if it leaves a descriptor, a thread or a kernel mapping behind. */
#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void) {                               \
        add_test(#name, name);                                                                     \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

void add_test(const char *name, CMUnitTestFunction test);

/* Runs the tests whose names match the pattern in TEST_FILTER, or all. Gives an exit status. */
int run_all_tests(void);

#define fail_with(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);

/* cmocka's assertions work on the test's own thread only. This one aborts, and works anywhere. */
#define must(condition) ((condition) ? (void)0 : abort_for(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void abort_for(const char *condition, const char *file, int line);

/* Calls undo(object) when the test ends, however it ends: the last one deferred goes first. */
void defer(void (*undo)(void *), void *object);

/* Makes the call that was deferred for the object now. */
void undo_now(void *object);

/* Formats a string that lasts until the test ends. */
__attribute__((format(printf, 1, 2))) char *text(const char *format, ...);

/* Closes the descriptor when the test ends. */
int close_later(int fd);

/* Runs part of a test in a forked child. It may assert, but require() belongs before the call. */
void run_in_child(void (*body)(void *), void *argument);

/* The same as an ordinary user at paranoid 2, who shares locked memory with no other test. */
void run_as_user(void (*body)(void));

/* Waits for a condition. The bound is only there to end a hang, so it is generous. */
enum { PATIENCE_SECONDS = 30 };
#define wait_until(condition)                                                                      \
    for (const double began = seconds_now(); !(condition);) {                                      \
        keep_waiting(began, #condition, __FILE__, __LINE__);                                       \
    }
void keep_waiting(double began, const char *condition, const char *file, int line);
double seconds_now(void);

#endif
