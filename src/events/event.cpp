// SPDX-License-Identifier: MIT
#include "events/event.hpp"

#include <algorithm>
#include <ratio>

namespace perfattach {

bool Event::is_generic(uint32_t type, uint64_t config) const {
    if (encodings.empty()) {
        return false;
    }
    const perf_event_attr &attr = encodings.front().attr;
    return attr.type == type && (attr.config & PERF_HW_EVENT_MASK) == config;
}

// The uprobe PMU takes the semaphore in the upper half of its config.
void ProbeSite::apply_to(perf_event_attr &attr) const {
    attr.probe_offset = offset;
    attr.config = (attr.config & UINT32_MAX) | semaphore << 32;
}

bool Event::has_arguments() const {
    return std::ranges::any_of(sites,
                               [](const ProbeSite &site) { return !site.arguments.empty(); });
}

void Event::add_filter(const std::string &more) {
    filter = filter.empty() ? more : fmt::format("({}) && ({})", filter, more);
    needs_definition |= has_arguments();
}

bool Event::is_clock() const {
    return is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

bool Event::is_user_only() const {
    return !encodings.empty() && encodings.front().attr.exclude_kernel &&
           !encodings.front().attr.exclude_user;
}

bool Event::happens_only_in_kernel() const {
    // Syscall tracepoints carry user registers. A tracepoint given only by id may be one of them.
    if (source == Source::tracepoint) {
        return !subject.empty() && !subject.starts_with("syscalls:");
    }
    return source == Source::kprobe ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES);
}

// The kernel counts samples per tick, so a rate near the limit is enough. Software events other
// than the clocks are throttled only if one hit counts for many, as a time in sched_stat_* does.
bool Event::may_be_throttled(uint64_t most_hz) const {
    constexpr uint64_t most_hardware_events = 20'000'000'000; // per second and CPU
    const perf_event_attr &attr = encodings.front().attr;
    if (attr.sample_period == 0 || !(is_clock() || may_multiplex())) {
        // With the period in its samples, a hit is one sample whatever it counts for.
        const bool is_one_sample = !attr.freq && (attr.sample_type & PERF_SAMPLE_PERIOD) != 0;
        return attr.sample_period != 0 && !is_one_sample &&
               subject.starts_with("sched:sched_stat_");
    }
    const uint64_t events = is_clock() ? std::nano::den : most_hardware_events;
    return (attr.freq ? attr.sample_freq : events / attr.sample_period) >= most_hz / 2;
}

namespace {

bool is_raw(const perf_event_attr &attr) {
    return attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX;
}

} // namespace

bool is_slots(const perf_event_attr &attr) {
    return is_raw(attr) && attr.config == slots_config;
}

bool is_topdown_metric(const perf_event_attr &attr) {
    return is_raw(attr) && (attr.config & ~uint64_t{0x0700}) == 0x8000;
}

perf_event_attr Event::attr_for(const Encoding &encoding) const {
    perf_event_attr attr = encoding.attr;
    if (is_probe()) {
        attr.config1 = subject.empty() ? 0 : reinterpret_cast<uintptr_t>(subject.c_str());
    }
    return attr;
}

} // namespace perfattach
