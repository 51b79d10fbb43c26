// SPDX-License-Identifier: MIT
// Runs attach.bpf.c 99 times a second on every CPU, and counts beside it. Run it as root.
// cc attach.c $(pkg-config --cflags --libs perfattach libbpf) && ./a.out attach.bpf.o
#include <perfattach/perfattach.h>

#include <bpf/libbpf.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int run_for_a_second(int program_fd) {
    struct perf_set_opts opts = {.size = sizeof opts, .sample_hz = 99};
    struct perf_set *set = NULL;
    struct perf_set_count counts[2];
    struct perfattach_error error;

    if (perf_set_open("{cpu-clock,context-switches}", &opts, &set, &error) < 0 ||
        perf_set_attach_bpf(set, program_fd, NULL, &error) < 0 || perf_set_start(set, &error) < 0) {
        goto failed;
    }
    sleep(1);
    if (perf_set_group_read(set, 0, counts, 2, sizeof counts[0], &error) < 0) {
        goto failed;
    }
    printf("%" PRIu64 " ms on all CPUs, %" PRIu64 " context switches\n", counts[0].value / 1000000,
           counts[1].value);
    perf_set_close(set); // This detaches the program.
    return 0;

failed:
    (void)fprintf(stderr, "%s\n", error.message);
    perf_set_close(set);
    return 1;
}

static int print_firings(const struct bpf_map *map) {
    int cpus = libbpf_num_possible_cpus();
    uint32_t key = 0;
    uint64_t *firings = cpus > 0 ? calloc(cpus, sizeof *firings) : NULL;

    if (!firings ||
        bpf_map__lookup_elem(map, &key, sizeof key, firings, cpus * sizeof *firings, 0) < 0) {
        perror("cannot read the firings");
        free(firings);
        return 1;
    }
    for (int cpu = 0; cpu < cpus; cpu++) {
        printf("CPU %d: %" PRIu64 " firings\n", cpu, firings[cpu]);
    }
    free(firings);
    return 0;
}

int main(int argc, char **argv) {
    struct bpf_object *object = bpf_object__open(argc > 1 ? argv[1] : "attach.bpf.o");
    int status = 1;

    // libbpf prints its own errors.
    if (object && bpf_object__load(object) == 0) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, "count_firing");
        struct bpf_map *map = bpf_object__find_map_by_name(object, "firings");
        if (program && map) {
            status = run_for_a_second(bpf_program__fd(program)) || print_firings(map);
        } else {
            (void)fprintf(stderr, "this object was not built from attach.bpf.c\n");
        }
    }
    bpf_object__close(object);
    return status;
}
