// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "events/probed_file.hpp"
#include "kernel/perf/defined_probe.hpp"
#include "kernel/perf/pmu.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace perfattach {

// What does the counting.
enum class Source {
    software, // includes breakpoints; never multiplexed
    tracepoint,
    kprobe,
    uprobe,
    core,
    uncore,
    other_pmu,
};

// An event's encoding for one PMU.
struct Encoding {
    perf_event_attr attr{};
    // Set if it counts only on that PMU's CPUs: an uncore PMU, or one kind of hybrid core.
    std::optional<Pmu> home;
    // One of Intel's topdown metrics, which count only in a group that `slots` leads.
    bool needs_slots = false;
};

// One event as the caller wrote it. Its count is the sum over its encodings.
struct Event {
    std::string name;
    Source source = Source::software;
    std::vector<Encoding> encodings;
    std::string unit;
    double scale = 1;
    // The tracepoint's name, the kprobe's function, or the link to the uprobe's file.
    std::string subject;
    std::shared_ptr<ProbedFile> file;
    // A name can have several definitions. These are the offsets other than the encoding's.
    std::vector<uint64_t> more_offsets;
    // If set, the probe is opened as this tracepoint, which has all its offsets.
    std::shared_ptr<DefinedProbe> definition;

    bool optional = false;    // from a preset: the open succeeds even if it is unsupported
    bool mode_is_set = false; // the caller chose user or kernel mode, so it must not be changed
    bool verbatim = false;    // the caller gave the attribute itself
    bool substituted = false;
    bool is_level = false;      // a gauge, such as cache occupancy, not a cumulative count
    bool counts_losses = false; // PERF_FORMAT_LOST, for an event that is alone in its group
    std::optional<Error> unsupported;

    bool is_probe() const { return source == Source::kprobe || source == Source::uprobe; }
    bool is_tracing() const { return is_probe() || source == Source::tracepoint; }
    bool may_multiplex() const { return source != Source::software && !is_tracing(); }
    bool is_generic(uint32_t type, uint64_t config) const;
    bool is_clock() const;
    bool is_user_only() const;
    bool happens_only_in_kernel() const;
    // Whether it may sample more than `most_hz` times a second, at which the kernel throttles it.
    bool may_be_throttled(uint64_t most_hz) const;

    // The attribute to open. For a probe, it points into this Event.
    perf_event_attr attr_for(const Encoding &encoding) const;
};

// Intel's `slots`, and the topdown metrics that share one register, by their pseudo-encodings.
inline constexpr uint64_t slots_config = 0x0400;
bool is_slots(const perf_event_attr &attr);
bool is_topdown_metric(const perf_event_attr &attr);

// Events that are scheduled together. The first is the leader.
using EventGroup = std::vector<Event>;

} // namespace perfattach
