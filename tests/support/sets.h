/* SPDX-License-Identifier: MIT */
/* Short ways to call the library and to check what it says. */
#ifndef TESTS_SUPPORT_SETS_H
#define TESTS_SUPPORT_SETS_H

#include "harness.h"

#include <perfattach/perfattach.h>

/* Options for each scope, with more fields as arguments: `THREAD(.pid = tid)`. */
#define SET_OPTS(...) (&(struct perf_set_opts){.size = sizeof(struct perf_set_opts), __VA_ARGS__})
#define SYSTEM(...) SET_OPTS(.scope = PERF_SET_SCOPE_SYSTEM, __VA_ARGS__)
#define THREAD(...) SET_OPTS(.scope = PERF_SET_SCOPE_THREAD, __VA_ARGS__)
#define PROCESS(...) SET_OPTS(.scope = PERF_SET_SCOPE_PROCESS, __VA_ARGS__)
#define CGROUP(...) SET_OPTS(.scope = PERF_SET_SCOPE_CGROUP, __VA_ARGS__)

/* An array as three arguments: itself, its capacity and its element size. */
#define INTO(array) (array), LENGTH(array), sizeof((array)[0])

/* It parses everywhere, and no kernel opens it. */
#define UNSUPPORTED_EVENT "software/config=9999/"

/* The error that calls inside assert_ok() and assert_refused() are given. */
extern struct perfattach_error failure;

/* The call succeeds and leaves `failure` untouched. Gives the call's result. */
#define assert_ok(call) check_ok((poison_failure(), (call)), __FILE__, __LINE__)

/* The call fails for this reason, such as SYNTAX, and fills in `failure` by the rules. */
#define assert_refused(call, reason)                                                               \
    check_refused((poison_failure(), (call)), PERFATTACH_REASON_##reason, __FILE__, __LINE__)

/* The message in `failure` has these words, in any letter case. */
#define assert_says(words) check_says((words), __FILE__, __LINE__)

/* The count is of this many touched pages, and the few faults that the test's own code takes. */
enum { STRAY_FAULTS = 400 };
#define assert_faults(count, pages) check_faults((count), (pages), __FILE__, __LINE__)

void poison_failure(void);
int check_ok(int result, const char *file, int line);
void check_refused(int result, uint32_t reason, const char *file, int line);
void check_says(const char *words, const char *file, int line);
void check_faults(uint64_t count, uint64_t pages, const char *file, int line);

/* Sets are closed when the test ends. Opening skips the test if the user may not use the scope. */
struct perf_set *open_set(const char *events, const struct perf_set_opts *opts);
struct perf_set *open_started(const char *events, const struct perf_set_opts *opts);
struct perf_set *adopt_set(struct perf_set *set);
void close_set(struct perf_set *set);

/* The event this many times, with commas between. */
const char *repeated(const char *event, int times);

/* Opens and closes a set, and gives the result of the open. */
int try_open(const char *events, const struct perf_set_opts *opts);

void start(struct perf_set *set);
void stop(struct perf_set *set);

struct perf_set_info info_of(struct perf_set *set);
struct perf_set_event event_of(struct perf_set *set, uint32_t event);
struct perf_set_count total_of(struct perf_set *set, uint32_t event);
struct perf_set_count total_on_cpu(struct perf_set *set, uint32_t event, int cpu);

/* The value of a total, which must be exact. */
uint64_t exact_total(struct perf_set *set, uint32_t event);

/* The flags of a total, less the user-only flag where the user has no choice. */
uint32_t flags_of(struct perf_set *set, uint32_t event);

/* The reason that perf_set_explain() gives. The explanation is left in `failure`. */
uint32_t explain(struct perf_set *set, uint32_t event);

/* Starts the set, touches this many pages, and stops it. */
void count_pages(struct perf_set *set, long pages);

#endif
