// SPDX-License-Identifier: MIT
#include "meter/meter.hpp"
#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

struct perfattach_meter : Meter {
    using Meter::Meter;
};

int perfattach_meter_open(const char *events, const perfattach_meter_opts *opts,
                          perfattach_meter **meter, perfattach_error *error) {
    return guard(error, [&] {
        require(meter, "meter") = nullptr;
        const perfattach_meter_opts options = copy_options(opts);
        refuse_unknown_flags(options.flags, MeterOptions::known_flags);
        std::vector<EventGroup> groups = events_of(events);
        const Kernel &kernel = supported_kernel();
        *meter =
            new perfattach_meter(kernel, std::move(groups), MeterOptions::from(kernel, options));
    });
}

int perfattach_meter_start(perfattach_meter *meter, perfattach_error *error) {
    return guard(error, [&] { require(meter, "meter").start(); });
}

int perfattach_meter_stop(perfattach_meter *meter, perfattach_error *error) {
    return guard(error, [&] { require(meter, "meter").stop(); });
}

int perfattach_meter_read_totals(perfattach_meter *meter, uint32_t flags, perf_set_count *counts,
                                 size_t capacity, size_t count_size, uint64_t *time_ns,
                                 perfattach_error *error) {
    return guard_uncancellable(error, [&] {
        refuse_unknown_flags(flags, Meter::known_read_flags);
        auto out = out_counts(counts, capacity, count_size);
        const uint64_t time = require(meter, "meter").read_totals(flags, out);
        if (time_ns) {
            *time_ns = time;
        }
        return out.size();
    });
}

int perfattach_meter_read_cgroups(perfattach_meter *meter, uint32_t flags,
                                  perfattach_snapshot *snapshot, perfattach_error *error) {
    return guard(error, [&] {
        refuse_unknown_flags(flags, Meter::known_read_flags);
        return require(meter, "meter").read_cgroups(flags, require(snapshot, "snapshot"));
    });
}

int perfattach_meter_get_info(perfattach_meter *meter, perfattach_meter_info *info,
                              size_t info_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        perfattach_meter_info result = require(meter, "meter").info();
        if (const std::optional<Error> &fallback = meter->why_not_bpf()) {
            report(*fallback, &result.fallback);
        }
        out.append(result);
    });
}

int perfattach_meter_get_events(perfattach_meter *meter, perf_set_event *events, size_t capacity,
                                size_t event_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("events", events, capacity, event_size);
        require(meter, "meter").describe_events(out);
        return out.size();
    });
}

int perfattach_meter_explain(perfattach_meter *meter, uint32_t event, perfattach_error *explanation,
                             perfattach_error *error) {
    return guard(error, [&] {
        require(explanation, "explanation") = {.cpu = -1, .event = -1};
        return report_if_any(require(meter, "meter").explain(event), explanation);
    });
}

void perfattach_meter_close(perfattach_meter *meter) {
    const NoCancellation no_cancellation;
    if (meter && meter->can_be_destroyed()) {
        delete meter;
    }
}
