// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "events/probed_file.hpp"
#include "kernel/perf/defined_probe.hpp"
#include "kernel/perf/pmu.hpp"

#include <span>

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
    tool, // the library itself, with no kernel event
};

// The events of Source::tool.
enum class ToolEvent : uint8_t { duration, user_time, system_time };

// One argument of a USDT probe, at one site.
struct ProbeArgument {
    std::string fetch; // where tracefs finds it, or "" if it cannot
    uint8_t size = 8;
    bool is_signed = false;
    bool is_real = false;
};

// One place of a probe. A name can have several definitions, and a USDT probe several sites.
struct ProbeSite {
    uint64_t offset = 0;
    uint64_t semaphore = 0; // a file offset, or 0
    std::vector<ProbeArgument> arguments;

    void apply_to(perf_event_attr &attr) const;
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
    // The encoding has the first.
    std::vector<ProbeSite> sites;
    // If set, the probe is opened as this tracepoint, which has all its sites.
    std::shared_ptr<DefinedProbe> definition;

    std::string filter; // for a tracepoint, in tracefs's syntax
    ToolEvent tool = ToolEvent::duration;
    // PERF_SAMPLE_ bits that the event string adds to a stream's, or takes from them.
    uint64_t sample_with = 0;
    uint64_t sample_without = 0;

    bool optional = false; // from a preset or pattern: the open succeeds even if it is unsupported
    bool mode_is_set = false; // the caller chose user or kernel mode, so it must not be changed
    bool verbatim = false;    // the caller gave the attribute itself
    bool substituted = false;
    bool is_most_precise = false; // precise_ip is lowered until the PMU takes it
    bool is_weak = false;         // its group is split if the PMU cannot hold it
    bool is_per_core = false;
    bool needs_definition = false; // for its arguments, in any scope
    bool is_level = false;         // a gauge, such as cache occupancy, not a cumulative count
    bool counts_losses = false;    // PERF_FORMAT_LOST; the same for a whole group
    std::optional<Error> unsupported;

    // Whether the kernel counts it.
    bool is_opened() const { return !unsupported && source != Source::tool; }
    std::span<const ProbeSite> more_sites() const {
        return std::span(sites).subspan(sites.empty() ? 0 : 1);
    }
    bool has_arguments() const;
    // A hit must pass all of its filters.
    void add_filter(const std::string &more);
    bool is_probe() const { return source == Source::kprobe || source == Source::uprobe; }
    bool is_tracing() const { return is_probe() || source == Source::tracepoint; }
    bool may_multiplex() const {
        return source != Source::software && source != Source::tool && !is_tracing();
    }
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
