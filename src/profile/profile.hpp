// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "binary/symbol.hpp"
#include "labels/label_set.hpp"
#include "stream/values.hpp"
#include "stream/wall_clock.hpp"
#include "unwind/frame_kind.hpp"

#include <perfattach/profile.h>

#include <map>
#include <string>
#include <vector>

namespace perfattach {

// A finished profile: plain data, which refers to nothing outside it. All of its text has been made
// printable, but may hold any punctuation.
struct Profile {
    // A file as one or more processes map it; or the kernel, a module, or code with no file. Memory
    // that has frames of several kinds or runtimes is a mapping for each.
    struct Mapping {
        std::string file; // "" if there is none
        std::string build_id;
        uint64_t start = 0;
        uint64_t limit = 0;
        uint64_t file_offset = 0;
        FrameKind kind = FrameKind::native;
        std::string file_hash; // only if it has no build id
        std::string runtime;   // as in KnownName, or ""
    };

    using Line = SourceLine;

    struct Location {
        uint32_t mapping = 0;
        uint64_t address = 0;
        uint64_t file_offset = 0;     // the address, if the mapping has no file
        uint64_t function_offset = 0; // into the function, named or not; or 0
        std::vector<Line> lines;      // the innermost inlined one first; none if it has no name
        FrameKind kind = FrameKind::native; // its mapping's
    };

    struct Task {
        std::string comm;
        std::string executable;
        std::string cgroup;
        std::string container_id;
        int32_t pid = 0;
        int32_t tid = 0;
        uint64_t mount_namespace = 0;
        uint64_t cgroup_id = 0;
        std::map<std::string, std::string> labels; // the caller's, of its namespace and cgroup
        uint32_t resource = 0; // in `label_sets`: the attributes that its process publishes
    };

    struct Stack {
        uint32_t task = 0;
        std::vector<uint32_t> locations; // leaf first, so the kernel's come first
        Values values{};
        perfattach_stack_end end = PERFATTACH_STACK_NO_USER;
        ThreadState state = state_running;
        bool is_idle = false; // its thread never ran
        uint32_t labels = 0;  // in `label_sets`: those of its thread or goroutine
        // In a timeline. Their weights may add up to less than the stack's.
        std::vector<TimedWeight> times;
        std::vector<uint64_t> other_values; // by `other_events`; those missing at the end are 0

        // Whether callers are known to be missing.
        bool is_cut() const {
            return end != PERFATTACH_STACK_NO_USER && end != PERFATTACH_STACK_COMPLETE &&
                   end != PERFATTACH_STACK_FRAME_POINTERS && end != PERFATTACH_STACK_UNSAMPLED &&
                   end != PERFATTACH_STACK_UNSTATED;
        }
    };

    bool is_wall() const { return (flags & PERFATTACH_INFO_FLAG_WALL) != 0; }
    bool has_timeline() const { return (flags & PERFATTACH_INFO_FLAG_TIMELINE) != 0; }
    bool is_comparison() const { return (flags & PERFATTACH_INFO_FLAG_COMPARISON) != 0; }
    bool has_unknown_unit() const { return (flags & PERFATTACH_INFO_FLAG_UNKNOWN_UNIT) != 0; }
    // A file can lack either: folded stacks have only counts, and a heap profile has none.
    bool has_weights() const { return !event.empty(); }
    bool has_counts() const { return totals[sample_count] != 0 || totals[weight()] == 0; }
    // The value that callers know as the weight.
    ValueIndex weight() const { return is_wall() ? wall_time : event_weight; }

    // Nothing tells the thread's name that starts a folded stack from another program's function.
    bool comm_may_be_function(const Stack &stack) const;
    // How many of `count` samples are of the first event, as far as their weight shows.
    uint64_t first_events_samples(uint64_t count, uint64_t weight) const;

    // Sets `totals` from the stacks, and in a wall-clock profile `unsampled`.
    void add_up();

    // What callers see: the samples, the event, and then the wall-clock time or the other events.
    std::vector<uint64_t> all_values(const Values &values, std::vector<uint64_t> others) const;

    // In the order of their keys, with a NUL after each view. A sampled program cannot override the
    // caller's labels.
    std::vector<LabelSet::Label> labels_of(const Stack &stack) const;
    // The part of its weight that has no time.
    uint64_t untimed_weight(const Stack &stack) const;
    // In time order.
    std::vector<perfattach_sample> timeline() const;

    // As in perfattach_profile_info.
    std::string title;
    std::string event;
    std::string unit;
    uint64_t time_ns = 0;
    uint64_t end_ns = 0;
    uint64_t duration_ns = 0;
    uint64_t period = 0;
    Values totals{}; // of the stacks
    uint64_t lost_buffer = 0;
    uint64_t lost_memory = 0;
    uint64_t lost_otherwise = 0;
    uint64_t lost_labels = 0;
    uint64_t unsampled = 0;
    perfattach_source source = PERFATTACH_SOURCE_AUTO;
    uint32_t stack_bytes = 0;
    uint32_t flags = 0;

    std::vector<ValueType> value_types;  // by ValueIndex
    std::vector<ValueType> other_events; // with names and units like `event` and `unit`
    std::vector<uint64_t> other_totals;
    std::vector<Mapping> mappings;
    std::vector<Location> locations;
    std::vector<Task> tasks;
    std::vector<LabelSet> label_sets{1}; // the first is empty
    LabelSet resource;                   // the caller's attributes for every process
    std::vector<Stack> stacks;           // the highest rank_of() first
    std::vector<Error> notes;
};

// The `event` of a file that has weights, and does not say of what.
inline constexpr std::string_view unnamed_event = "events";

} // namespace perfattach
