/* SPDX-License-Identifier: MIT */
/* Short ways to run a profiler and to search its profiles. The one header that its tests include.
 */
#ifndef TESTS_SUPPORT_PROFILES_H
#define TESTS_SUPPORT_PROFILES_H

#include "fixtures/profile/touch.h"
#include "support.h"
#include "workers.h"

/* The source that PROFILER() asks for. */
extern uint32_t tested_source;

/* Skips the test if the source cannot be had. Otherwise it is tested until the test ends. */
void use_source(uint32_t source);

/* Defines two tests, one for each source. */
#define TEST_SOURCES(name)                                                                         \
    static void name(void);                                                                        \
    TEST(name##_bpf) {                                                                             \
        use_source(PERFATTACH_SOURCE_BPF);                                                         \
        name();                                                                                    \
    }                                                                                              \
    TEST(name##_ring) {                                                                            \
        use_source(PERFATTACH_SOURCE_RING);                                                        \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

/* Options, with fields as arguments: `PROFILER(OF_PROCESS(pid), EACH_FAULT)`. */
#define PROFILER(...)                                                                              \
    (&(struct perfattach_profiler_opts){                                                           \
        .size = sizeof(struct perfattach_profiler_opts), .source = tested_source, __VA_ARGS__})
#define OF_THREAD(id) .scope = PERFATTACH_PROFILER_SCOPE_THREAD, .pid = (id)
#define OF_PROCESS(id) .scope = PERFATTACH_PROFILER_SCOPE_PROCESS, .pid = (id)
#define OF_CGROUP(path) .scope = PERFATTACH_PROFILER_SCOPE_CGROUP, .cgroup = (path)
#define OF_NAMESPACES .scope = PERFATTACH_PROFILER_SCOPE_NAMESPACES

/* With so short a copy, the buffers hold a test's samples even if the collector does not run. */
#define SHORT_COPY .stack_bytes = 4096
#define EACH_FAULT .event = "page-faults", .sample_period = 1, SHORT_COPY
enum { TOUCHES = 40 };

/* Profilers are closed when the test ends. Only a guest may be profiled as a whole. */
struct perfattach_profiler *open_profiler(const struct perfattach_profiler_opts *opts);
struct perfattach_profiler *start_profiler(const struct perfattach_profiler_opts *opts);
void close_profiler(struct perfattach_profiler *profiler);

/* Starts to sample each page fault of a process. */
struct perfattach_profiler *watch_faults(pid_t pid, uint32_t flags);
/* Only those of the calling thread. The library's threads could fill the ring with theirs. */
struct perfattach_profiler *watch_own_faults(void);

/*
 * Starts to count them, for exact_total(). The kernel may move or reclaim any page, so even a warm
 * worker can fault more often than it was asked to. Only a count says how many samples are due.
 */
struct perf_set *count_faults(pid_t pid);

/* Opens and closes a profiler, and gives the result of the open. */
int try_profiler(const struct perfattach_profiler_opts *opts);

struct perfattach_profiler_info progress_of(struct perfattach_profiler *profiler);

struct stack {
    struct perfattach_stack is;
    uint32_t index;
    struct perfattach_frame *frames;
    char *labels;                        /* Such as "a=1,b=2". */
    const struct perfattach_frame *leaf; /* The innermost user frame, or one that is all empty. */
};

struct profile {
    struct perfattach_profile *handle;
    struct perfattach_profile_info info;
    struct stack *stacks;
};

/* Takes a profile that lasts until the test ends, and checks what holds for every profile. */
struct profile *take(struct perfattach_profiler *profiler);
void discard(struct profile *profile);

/* A stack matches if it has all that is given. */
struct pattern {
    const char *leaf;    /* The function of its innermost user frame. */
    const char *file;    /* That frame's file. */
    const char *through; /* A part of the name of any of its functions. */
    const char *comm;
    const char *cgroup;
    const char *labels; /* All of them, as in struct stack. */
    pid_t pid;
    pid_t tid;
};
#define TOUCHED .leaf = "touch_first"
#define TOUCHED_IN_TWIN .leaf = "touch_other"

#define samples_in(profile, ...) count_matches((profile), &(struct pattern){__VA_ARGS__})
#define assert_samples(profile, expected, ...)                                                     \
    check_matches((profile), (expected), &(struct pattern){__VA_ARGS__}, __FILE__, __LINE__)
/* The match with the most samples. There must be one. */
#define stack_in(profile, ...)                                                                     \
    find_match((profile), &(struct pattern){__VA_ARGS__}, __FILE__, __LINE__)

bool matches(const struct stack *stack, const struct pattern *pattern);
void print_hottest(const struct profile *profile);
uint64_t count_matches(const struct profile *profile, const struct pattern *pattern);
void check_matches(const struct profile *profile, uint64_t expected, const struct pattern *pattern,
                   const char *file, int line);
const struct stack *find_match(const struct profile *profile, const struct pattern *pattern,
                               const char *file, int line);

/* Whether a note has these words. That note is left in `failure`. */
bool has_note(const struct profile *profile, const char *words);
void assert_no_lost_labels(const struct profile *profile);

const char *rendered(const struct profile *profile, uint32_t format);

/* Profiles a worker's `shares` command: each function must be near its share. */
void assert_shares(const char *program);
void assert_shares_of(struct worker *worker);

/* Opens a set of keys and values in turn, which is closed when the test ends. */
#define open_labels(...)                                                                           \
    open_label_list((const char *[]){__VA_ARGS__}, LENGTH(((const char *[]){__VA_ARGS__})) / 2)
uint64_t open_label_list(const char *const *texts, size_t count);
/* Gives the calling thread the set. It takes a long, for run_on(). */
void apply_labels(long id);

uint64_t mount_namespace_of(pid_t pid);

#endif
