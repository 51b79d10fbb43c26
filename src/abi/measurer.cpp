// SPDX-License-Identifier: MIT
#include "set/measurer.hpp"
#include "abi/guard.hpp"
#include "abi/handles.hpp"

#include <perfattach/measurer.h>

using namespace perfattach;

struct perfattach_measurer : Measurer {
    using Measurer::Measurer;
};

namespace {

// The rows hold the region's state, so they cannot be shorter than ours.
[[gnu::always_inline]] inline Measurer::Counts
region_rows(perfattach_measurer *measurer, perf_set_count *counts, size_t capacity, size_t size) {
    out_array("counts", counts, capacity, size, sizeof(perf_set_count))
        .require(require(measurer, "measurer").size());
    return {reinterpret_cast<std::byte *>(counts), size};
}

} // namespace

int perfattach_measurer_open(const char *events, const perfattach_measurer_opts *opts,
                             perfattach_measurer **measurer, perfattach_error *error) {
    return guard(error, [&] {
        require(measurer, "measurer") = nullptr;
        const uint32_t flags = copy_options(opts).flags;
        refuse_unknown_flags(flags, PERF_SET_BEST_EFFORT | PERF_SET_REGISTER_READS);
        std::vector<EventGroup> groups = events_of(events, {.scope = PERF_SET_SCOPE_THREAD});
        *measurer = new perfattach_measurer(supported_kernel(), std::move(groups), flags);
        return (*measurer)->size();
    });
}

int perfattach_measurer_get_events(perfattach_measurer *measurer, perf_set_event *events,
                                   size_t capacity, size_t event_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out =
            room_for(require(measurer, "measurer").size(), "events", events, capacity, event_size);
        out.append_all(measurer->events());
        return out.size();
    });
}

int perfattach_measurer_begin(perfattach_measurer *measurer, perf_set_count *counts,
                              size_t capacity, size_t count_size, perfattach_error *error) {
    return guard_uncancellable(error, [&]() __attribute__((always_inline)) {
        const Measurer::Counts rows = region_rows(measurer, counts, capacity, count_size);
        measurer->begin(rows);
        return measurer->size();
    });
}

int perfattach_measurer_end(perfattach_measurer *measurer, perf_set_count *counts, size_t capacity,
                            size_t count_size, perfattach_error *error) {
    return guard_uncancellable(error, [&]() __attribute__((always_inline)) {
        const Measurer::Counts rows = region_rows(measurer, counts, capacity, count_size);
        measurer->end(rows);
        return measurer->size();
    });
}

int perfattach_measurer_explain(perfattach_measurer *measurer, uint32_t event,
                                perfattach_error *explanation, perfattach_error *error) {
    return guard(error, [&] {
        require(explanation, "explanation") = {.cpu = -1, .event = -1};
        return report_if_any(require(measurer, "measurer").explain(event), explanation);
    });
}

void perfattach_measurer_close(perfattach_measurer *measurer) {
    const NoCancellation no_cancellation;
    if (measurer && measurer->can_be_destroyed()) {
        delete measurer;
    }
}
