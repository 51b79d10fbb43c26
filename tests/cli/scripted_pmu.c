/* SPDX-License-Identifier: MIT */
/* Answers stat's calls as a machine with a crowded PMU would, whatever events are asked for. */
#include <linux/perf_event.h>
#include <perfattach/perfattach.h>
#include <stdio.h>

enum { MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16, ENABLED_NS = 1000000000 };

static const struct {
    const char *name;
    uint64_t type;
    uint64_t config;
    uint64_t value;
    uint64_t percent_running;
} script[] = {
    {"cycles:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1000000000, 100},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 3000000000, 100},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 4500000000, 100},
    {"instructions:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 2000000000, 100},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 800000, 25},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 20000, 25},
    {"L1-dcache-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D, 1000, 100},
    {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D | MISS, 125, 100},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 0, 0},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, 0, 0},
    {"power/energy-pkg/", PERF_TYPE_MAX, 2, 49380, 100},
};
enum { EVENTS = sizeof script / sizeof script[0] };

int perf_set_get_info(struct perf_set *set, struct perf_set_info *info, size_t info_size,
                      struct perfattach_error *error) {
    (void)set, (void)info_size, (void)error;
    *info = (struct perf_set_info){.events = EVENTS, .per_cpu_rows = EVENTS};
    return 0;
}

int perf_set_get_events(struct perf_set *set, struct perf_set_event *events, size_t capacity,
                        size_t event_size, struct perfattach_error *error) {
    (void)set, (void)capacity, (void)event_size, (void)error;
    for (uint32_t i = 0; i < EVENTS; ++i) {
        const int is_energy = script[i].type == PERF_TYPE_MAX;
        events[i] = (struct perf_set_event){.name = script[i].name,
                                            .unit = is_energy ? "Joules" : "",
                                            .scale = is_energy ? 0.25 : 1,
                                            .type = (uint32_t)script[i].type,
                                            .config = script[i].config,
                                            .group = i};
    }
    return EVENTS;
}

int perf_set_group_delta(struct perf_set *set, uint32_t group, struct perf_set_count *counts,
                         size_t capacity, size_t count_size, struct perfattach_error *error) {
    (void)set, (void)group, (void)capacity, (void)count_size, (void)error;
    for (uint32_t i = 0; i < EVENTS; ++i) {
        const uint64_t percent = script[i].percent_running;
        const uint32_t state = percent == 100 ? PERF_SET_STATE_EXACT : PERF_SET_STATE_SCALED;
        counts[i] =
            (struct perf_set_count){.value = script[i].value,
                                    .raw = script[i].value * percent / 100,
                                    .enabled_ns = ENABLED_NS,
                                    .running_ns = ENABLED_NS * percent / 100,
                                    .state = percent == 0 ? PERF_SET_STATE_NOT_COUNTED : state,
                                    .flags = percent == 0 ? PERF_SET_COUNT_STARVED : 0,
                                    .event = i,
                                    .cpu = -1};
    }
    return EVENTS;
}

int perf_set_explain(struct perf_set *set, uint32_t event, struct perfattach_error *explanation,
                     struct perfattach_error *error) {
    (void)set, (void)error;
    explanation->reason = PERFATTACH_REASON_BUSY;
    return snprintf(explanation->message, sizeof explanation->message,
                    "%s: pinned events hold the counters", script[event].name) > 0;
}
