// SPDX-License-Identifier: MIT
#include "stream/stream_options.hpp"

#include "base/text.hpp"
#include "stream/record_reader.hpp"

#include <unistd.h>

#include <bit>

namespace perfattach {
namespace {

constexpr uint64_t default_hz = 99;

bool is_bpf_output(const Event &event) {
    return event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
}

bool has_data_address(const Event &event) {
    return event.encodings.front().attr.type == PERF_TYPE_BREAKPOINT ||
           std::ranges::any_of(
               std::array{PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
                          PERF_COUNT_SW_PAGE_FAULTS_MAJ},
               [&](uint64_t config) { return event.is_generic(PERF_TYPE_SOFTWARE, config); });
}

void set_rate(const Event &event, const SetOptions &set, perf_event_attr &attr) {
    if (attr.sample_period != 0) {
        return;
    }
    const bool has_rate = (set.sample_hz != 0 || set.sample_period != 0) && !is_bpf_output(event);
    attr.freq = has_rate ? set.sample_hz != 0 : event.is_clock() || event.may_multiplex();
    attr.sample_period = has_rate    ? std::max(set.sample_hz, set.sample_period)
                         : attr.freq ? default_hz
                                     : 1;
}

uint64_t sample_type_for(const Event &event, const perf_event_attr &attr, uint32_t fields) {
    const auto bit_if = [&](uint32_t field, bool is_given, uint64_t bit) {
        return (fields & field) != 0 && is_given ? bit : 0;
    };
    const bool is_precise =
        event.may_multiplex() && (attr.precise_ip != 0 || event.source == Source::other_pmu);
    // With a longer fixed period, PERF_SAMPLE_PERIOD would make a software event sample every hit.
    // A tracepoint needs it, or one hit that counts for many would give as many samples.
    const bool period_varies =
        attr.freq || (attr.sample_period == 1 && event.source == Source::tracepoint);
    const uint64_t wanted =
        bit_if(PERFATTACH_FIELD_ADDRESS, is_precise || has_data_address(event), PERF_SAMPLE_ADDR) |
        bit_if(PERFATTACH_FIELD_COUNTS, true, PERF_SAMPLE_READ) |
        bit_if(PERFATTACH_FIELD_CHAIN, true, PERF_SAMPLE_CALLCHAIN) |
        bit_if(PERFATTACH_FIELD_RAW,
               event.is_tracing() || is_bpf_output(event) || event.source == Source::other_pmu,
               PERF_SAMPLE_RAW) |
        bit_if(PERFATTACH_FIELD_WEIGHT, is_precise, PERF_SAMPLE_WEIGHT) |
        bit_if(PERFATTACH_FIELD_DATA_SOURCE, is_precise, PERF_SAMPLE_DATA_SRC) |
        bit_if(PERFATTACH_FIELD_BRANCHES, event.source == Source::core, PERF_SAMPLE_BRANCH_STACK);
    return ((wanted | event.sample_with) & ~event.sample_without & ~uint64_t{PERF_SAMPLE_TIME}) |
           (period_varies ? PERF_SAMPLE_PERIOD : 0);
}

// If the leader's samples have the group's counts, only members with a rate of their own sample
// too.
void choose_sampling_events(EventGroup &group, uint32_t fields, std::vector<Event *> &sampling) {
    const bool has_counts = (fields & PERFATTACH_FIELD_COUNTS) != 0 ||
                            (group.front().sample_with & PERF_SAMPLE_READ) != 0;
    for (Event &event : group) {
        if (event.source == Source::tool) {
            throw Error(EINVAL, PERFATTACH_REASON_NEVER_FIRES,
                        "the kernel does not count {}, so it gives no samples", quote(event.name));
        }
        const bool leads = &event == group.data();
        event.sample_without |= leads ? 0 : PERF_SAMPLE_READ;
        if (!event.unsupported &&
            (!has_counts || leads || event.encodings.front().attr.sample_period != 0)) {
            sampling.push_back(&event);
        }
    }
}

} // namespace

StreamOptions StreamOptions::from(const perfattach_stream_opts &opts) {
    constexpr uint32_t longest_delay = 60'000;
    constexpr uint32_t usual_fields = PERFATTACH_FIELD_TIME | PERFATTACH_FIELD_TASK |
                                      PERFATTACH_FIELD_IP | PERFATTACH_FIELD_ADDRESS |
                                      PERFATTACH_FIELD_PERIOD | PERFATTACH_FIELD_RAW;
    if (opts.delay_ms > longest_delay) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT, "a delay of {} ms is above the limit of {} ms",
                    opts.delay_ms, longest_delay);
    }
    if (opts.buffer_bytes > uint64_t{1} << 30) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT,
                    "a buffer of {} bytes is above the limit of 1 GiB", opts.buffer_bytes);
    }
    const bool is_ordered = (opts.flags & PERFATTACH_STREAM_UNORDERED) == 0;
    return {
        is_ordered,
        (opts.fields != 0 ? opts.fields : usual_fields) | (is_ordered ? PERFATTACH_FIELD_TIME : 0),
        std::chrono::milliseconds(opts.delay_ms != 0 ? opts.delay_ms : 100),
        opts.buffer_bytes == 0 ? 0
                               : std::bit_ceil(std::max<size_t>(opts.buffer_bytes, getpagesize()))};
}

void StreamOptions::ask_for_records(const Kernel &kernel, const SetOptions &set,
                                    std::vector<EventGroup> &groups) const {
    const bool counts_losses = events_count_losses(kernel);
    std::vector<Event *> sampling;
    for (EventGroup &group : groups) {
        choose_sampling_events(group, fields, sampling);
        for (Event &event : group) {
            event.counts_losses = counts_losses;
            // The events of a group must have one clock.
            std::ranges::for_each(event.encodings, use_monotonic_clock, &Encoding::attr);
        }
    }
    // All samples start alike, so that they can be told apart and merged before they are decoded.
    const uint64_t common = (sampling.size() > 1 ? PERF_SAMPLE_IDENTIFIER : 0) |
                            (fields & PERFATTACH_FIELD_IP ? PERF_SAMPLE_IP : 0) |
                            (fields & PERFATTACH_FIELD_TASK ? PERF_SAMPLE_TID : 0) |
                            (fields & PERFATTACH_FIELD_TIME ? PERF_SAMPLE_TIME : 0);
    const bool has_counts = std::ranges::any_of(sampling, [&](const Event *event) {
        return (sample_type_for(*event, {}, fields) & PERF_SAMPLE_READ) != 0;
    });
    for (Event *event : sampling) {
        event->needs_definition |= (fields & PERFATTACH_FIELD_RAW) != 0 && event->has_arguments();
        for (Encoding &encoding : event->encodings) {
            perf_event_attr &attr = encoding.attr;
            set_rate(*event, set, attr);
            // An inherited event's counts are each thread's own, so the kernel wants its id too.
            attr.sample_type = common | sample_type_for(*event, attr, fields) |
                               (has_counts && set.inherits() ? PERF_SAMPLE_TID : 0);
            attr.exclude_callchain_kernel = attr.exclude_kernel;
            if (event->is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)) {
                attr.comm = attr.comm_exec = attr.sample_id_all = 1;
            }
            if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0 &&
                attr.branch_sample_type == 0) {
                attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
            }
        }
    }
}

} // namespace perfattach
