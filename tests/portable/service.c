/* SPDX-License-Identifier: MIT */
/* A program with a libbpf and a zlib of its own, which counts and profiles itself. It prints its
 * folded stacks, and nothing else unless it fails. */
#include <bpf/libbpf.h>
#include <perfattach/perfattach.h>
#include <zlib.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGES = 1000 };

static struct perfattach_error error;

#define check(condition) ((condition) ? (void)0 : fail(#condition))
static void fail(const char *condition) {
    (void)fprintf(stderr, "%s does not hold; the last error: %s\n", condition, error.message);
    _exit(1);
}

static int hear_libbpf(__attribute__((unused)) enum libbpf_print_level level, const char *format,
                       va_list arguments) {
    return vfprintf(stderr, format, arguments);
}

static void count(void) {
    const struct perf_set_opts opts = {.size = sizeof opts, .scope = PERF_SET_SCOPE_THREAD};
    const size_t page = getpagesize();
    struct perf_set *set = NULL;
    struct perf_set_count faults;
    /* Inside the library, this is an exception. */
    check(perf_set_open("no-such-event", &opts, &set, &error) < 0);
    check(error.reason == PERFATTACH_REASON_UNKNOWN_EVENT);

    char *memory = mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    check(perf_set_open("page-faults", &opts, &set, &error) == 0);
    check(perf_set_start(set, &error) == 0);
    memset(memory, 1, PAGES * page);
    check(perf_set_group_read(set, 0, &faults, 1, sizeof faults, &error) == 1);
    check(faults.value >= PAGES && faults.value < PAGES + 100);
    perf_set_close(set);
}

__attribute__((noinline)) static void work(void) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) {
        for (volatile int i = 0; i < 10000; i++) {
        }
    }
}

/* On a thread of the default size, which with musl is 128 KiB. */
static void *profile_self(void *source) {
    const struct perfattach_profiler_opts opts = {.size = sizeof opts,
                                                  .scope = PERFATTACH_PROFILER_SCOPE_PROCESS,
                                                  .flags = PERFATTACH_PROFILE_SOURCE_LINES,
                                                  .source = *(uint32_t *)source,
                                                  .sample_hz = 499};
    struct perfattach_profiler *profiler = NULL;
    struct perfattach_profile *profile = NULL;
    const char *gzip = NULL;
    size_t size = 0;
    check(perfattach_profiler_open(&opts, &profiler, &error) == 0);
    check(perfattach_profiler_start(profiler, &error) == 0);
    work();
    check(perfattach_profiler_take(profiler, &profile, &error) == 0);
    check(perfattach_profile_write(profile, PERFATTACH_FORMAT_FOLDED, STDOUT_FILENO, &error) == 0);
    check(perfattach_profile_render(profile, PERFATTACH_FORMAT_PPROF, &gzip, &size, &error) == 0);

    static unsigned char plain[1 << 20];
    z_stream stream = {
        .next_in = (Bytef *)gzip, .avail_in = size, .next_out = plain, .avail_out = sizeof plain};
    check(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK);
    check(inflate(&stream, Z_FINISH) == Z_STREAM_END);
    check(memmem(plain, stream.total_out, "service.c", strlen("service.c")));
    perfattach_profile_close(profile);
    perfattach_profiler_close(profiler);
    return NULL;
}

int main(int argc, char **argv) {
    uint32_t source =
        argc > 1 && strcmp(argv[1], "bpf") == 0 ? PERFATTACH_SOURCE_BPF : PERFATTACH_SOURCE_RING;
    pthread_t thread;
    /* It would hear the debug messages of a libbpf that was shared. */
    libbpf_set_print(hear_libbpf);
    count();
    check(pthread_create(&thread, NULL, profile_self, &source) == 0);
    check(pthread_join(thread, NULL) == 0);
    check(libbpf_set_print(NULL) == hear_libbpf);
    return 0;
}
