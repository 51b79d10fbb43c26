// SPDX-License-Identifier: MIT
// Shows where a process takes page faults: it attaches agent.bpf.c, streams that program's reports,
// and names their stacks. Run it as root.
// cc agent.c $(pkg-config --cflags --libs perfattach libbpf) && ./a.out agent.bpf.o PID SECONDS
#include "agent.h"

#include <bpf/libbpf.h>
#include <perfattach/perfattach.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 256, MOST_FRAMES = 256 };

static struct perfattach_error error;

// The kernel removes the events and programs of a process that exits.
static int check(int result) {
    if (result < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    return result;
}

static void print_report(struct perfattach_symbolizer *symbolizer, int pid,
                         const struct report *report) {
    struct perfattach_name_opts opts = {
        .size = sizeof opts, .flags = PERFATTACH_NAME_STACK, .pid = pid};
    struct perfattach_names *names = NULL;
    struct perfattach_frame frames[MOST_FRAMES];

    printf("%d touched %#llx\n", pid, (unsigned long long)report->address);
    if (pid == 0) {
        return; // It is in another pid namespace, and 0 would mean this process.
    }
    int count = perfattach_symbolizer_name(symbolizer, (const uint64_t *)report->stack,
                                           report->depth, &opts, &names, &error);
    if (count < 0 ||
        perfattach_names_get_frames(names, frames, MOST_FRAMES, sizeof frames[0], &error) < 0) {
        printf("    %s\n", error.message);
        count = 0;
    }
    for (int i = 0; i < count; i++) {
        printf("    %s (%s)\n", frames[i].function, frames[i].file);
    }
    perfattach_names_close(names);
}

// Returns 0 after the last record of a stream that has been stopped.
static int print_batch(struct perfattach_stream *stream, struct perfattach_symbolizer *symbolizer) {
    static struct perfattach_record records[BATCH];
    static uint8_t data[PERFATTACH_STREAM_MAX_DATA];
    int count = check(perfattach_stream_read(stream, records, BATCH, sizeof records[0], data,
                                             sizeof data, 100, &error));

    for (const struct perfattach_record *record = records; record < records + count; record++) {
        if (record->kind == PERFATTACH_RECORD_SAMPLE) {
            struct report report;
            memcpy(&report, data + record->raw_offset, sizeof report);
            print_report(symbolizer, record->pid, &report);
        } else if (record->kind == PERFATTACH_RECORD_LOST) {
            printf("%" PRIu64 " reports were lost\n", record->lost);
        }
    }
    return count == 0 || records[count - 1].kind != PERFATTACH_RECORD_STOPPED;
}

int main(int argc, char **argv) {
    struct bpf_object *object = argc == 4 ? bpf_object__open(argv[1]) : NULL;
    if (!object || bpf_object__load(object) != 0) {
        (void)fprintf(stderr, "usage, as root: agent agent.bpf.o PID SECONDS\n");
        return 2;
    }
    struct perf_set_opts opts = {.size = sizeof opts,
                                 .flags = PERF_SET_CHILDREN,
                                 .scope = PERF_SET_SCOPE_PROCESS,
                                 .pid = (int32_t)strtol(argv[2], NULL, 10),
                                 .sample_period = 100};
    struct perfattach_symbolizer *symbolizer = NULL;
    struct perfattach_stream *stream = NULL;
    struct perf_set *output = NULL;
    struct perf_set *faults = NULL;

    check(perfattach_symbolizer_open(NULL, &symbolizer, &error));
    check(perfattach_stream_open("bpf-output", NULL, NULL, &stream, &error));
    check(perfattach_stream_get_set(stream, &output, &error));
    check(perf_set_fill_map(output, 0, bpf_object__find_map_fd_by_name(object, "reports"), &error));
    check(perfattach_stream_start(stream, &error));

    check(perf_set_open("page-faults", &opts, &faults, &error));
    check(perf_set_attach_bpf(faults, bpf_program__fd(bpf_object__next_program(object, NULL)), NULL,
                              &error));
    check(perf_set_start(faults, &error));
    for (time_t end = time(NULL) + strtol(argv[3], NULL, 10); time(NULL) <= end;) {
        print_batch(stream, symbolizer);
    }
    perf_set_close(faults);

    check(perfattach_stream_stop(stream, &error));
    while (print_batch(stream, symbolizer)) {
    }
    perfattach_stream_close(stream);
    perfattach_symbolizer_close(symbolizer);
    bpf_object__close(object);
    return 0;
}
