// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "labels/label_set.hpp"
#include "set/options.hpp"
#include "stream/wall_clock.hpp"

#include <perfattach/profiler.h>

namespace perfattach {

// perfattach_profiler_opts, checked, copied, and with the defaults filled in.
struct ProfilerOptions {
    static constexpr uint32_t known_flags = (PERFATTACH_PROFILER_OPT_NO_LABELS << 1) - 1;

    static ProfilerOptions from(const Kernel &kernel, const perfattach_profiler_opts &opts);

    bool has(perfattach_profiler_flag flag) const { return (flags & flag) != 0; }
    bool is_wall() const { return has(PERFATTACH_PROFILER_OPT_WALL); }
    bool has_labels() const { return !has(PERFATTACH_PROFILER_OPT_NO_LABELS); }
    bool keeps(ThreadState state) const { return (states & bit_of(state)) != 0; }
    bool is_task() const {
        return scope == PERFATTACH_PROFILER_SCOPE_THREAD ||
               scope == PERFATTACH_PROFILER_SCOPE_PROCESS;
    }
    bool is_by_namespace() const {
        return scope == PERFATTACH_PROFILER_SCOPE_NAMESPACES ||
               scope == PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP;
    }
    size_t event_count() const { return 1 + other_events.size(); }
    const Event &event_at(size_t index) const {
        return index == 0 ? event : other_events[index - 1];
    }
    // For each event, the options of a profiler that has only that one.
    std::vector<ProfilerOptions> by_event(const Kernel &kernel) const;
    // For sizing buffers. It is a guess if an event other than a clock is sampled by period.
    uint64_t expected_hz() const;

    // The budget's fixed parts. Budget shares out the rest.
    size_t memory_for_samples() const { return memory / 4; }
    size_t memory_for_changes() const { return memory / 16; }
    size_t memory_for_queue() const { return memory / 16; }
    size_t memory_for_threads() const { return is_wall() ? memory / 8 : 0; }
    size_t memory_for_cgroups() const { return std::min<size_t>(memory / 64, 2 << 20); }
    size_t memory_for_naming() const {
        return memory / (has(PERFATTACH_PROFILE_SOURCE_LINES) ? 4 : 8);
    }
    // For our code, our threads' stacks, and what the allocator wastes.
    size_t memory_for_overhead() const { return memory / 10; }

    perfattach_profiler_scope scope = PERFATTACH_PROFILER_SCOPE_SYSTEM;
    uint32_t flags = 0;
    uint32_t states = all_state_bits;
    // The CPUs, the rate and the target, for a set whose kernel events do the filtering.
    SetOptions set;
    Event event;
    std::vector<Event> other_events; // each has its rate in its attributes
    // In nanoseconds. 0 if the event is not a clock, or if the kernel will refuse the rate.
    uint64_t clock_period = 0;
    std::string procfs;
    size_t memory = 0;
    perfattach_source source = PERFATTACH_SOURCE_AUTO;
    uint32_t stack_bytes = 0; // 0: frame pointers only
    int namespace_map = -1;   // the caller's file descriptor, valid only during the open
    LabelSet resource;
    std::string title; // the caller's, or ""
};

} // namespace perfattach
