// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "kernel/bpf/objects.hpp"
#include "set/context.hpp"

#include <compare>
#include <map>

namespace perfattach {

// A CPU and PMUs where a group is opened, once for each thread. Counts are scaled per binding.
struct Binding {
    int cpu = -1;
    // One kernel group per PMU: several for a task on any CPU of a hybrid machine. "" means any.
    std::vector<std::string> pmus;

    auto operator<=>(const Binding &) const = default;
};

// What to ask of the kernel for one group, and where.
class GroupSpec {
public:
    GroupSpec(EventGroup events, size_t first_event);

    // Indices here count from the group's first event.
    const Event &event(size_t index) const { return events_[index]; }
    const EventGroup &events() const { return events_; }
    size_t size() const { return events_.size(); }
    size_t first_event() const { return first_event_; }
    // The events that are opened. The first leads.
    const std::vector<size_t> &members() const { return members_; }
    // A member's position among the members.
    size_t slot(size_t index) const;

    // Changes an event, which may leave it unsupported. Only before the group has opened.
    template <typename Change>
    void amend(size_t index, Change change) {
        change(events_[index]);
        list_members();
    }

    // Sampling programs, by event index. They are attached to all events that are opened later.
    std::map<size_t, BpfProgram> programs;

    // It is a copy for one thread of a set, and new threads do not inherit it.
    bool is_for_one_thread = false;

    bool has(Source source) const { return (sources_ & bit(source)) != 0; }
    bool may_multiplex() const { return may_multiplex_; }
    bool is_pinned() const { return events_[members_.front()].encodings.front().attr.pinned; }
    bool samples() const;
    bool has_tool_events() const { return has(Source::tool); }
    bool counts_losses() const { return events_.front().counts_losses; }
    // The numbers in a reading: each member's count, and then its lost records if those are
    // counted.
    size_t values() const { return members_.size() * (counts_losses() ? 2 : 1); }
    bool has_levels() const { return has_levels_; }
    // Whether the kernel's groups contain events besides the members.
    bool has_extra_events() const { return has_more_sites_ || needs_slots_; }
    bool is_read_as_a_group() const { return members_.size() > 1 && !has_extra_events(); }
    // The attribute of a `slots` event that has to lead the members on this PMU.
    std::optional<perf_event_attr> slots_leader(const Context &context,
                                                const std::string &pmu) const;
    // A member whose probed file has been overwritten, or null. Such a group has no bindings.
    const Event *stale_probe() const;
    // A probe can be inherited only if it is defined in tracefs.
    bool inherits(const Context &context) const;
    bool reads_from_registers(const Context &context) const;
    // A task's event on one CPU stays enabled while the task runs elsewhere. Distinguishing that
    // from multiplexing needs a second event, which measures the task's time on that CPU.
    bool needs_timer(const Context &context, const Binding &binding) const;

    // A member that cannot count in this scope or with the other members, and why.
    std::optional<std::pair<size_t, Error>> incompatible_member(Context &context) const;
    // In ascending order.
    std::vector<Binding> bindings(Context &context) const;
    size_t fds_per_thread(Context &context) const;

    perf_event_attr attr(const Context &context, size_t index, const std::string &pmu) const;
    // Gives `attr` the same inheritance and enable-on-exec settings as the group's leader.
    void follow_leader(const Context &context, perf_event_attr &attr) const;

    // Adds the event and the CPU to an error.
    Error attribute_error(const Error &error, std::string_view verb, size_t index,
                          int cpu = -1) const;
    // Runs the action, and attributes to the event any error that does not name one yet.
    template <typename Action>
    void attributing_errors(std::string_view verb, size_t index, Action action,
                            int cpu = -1) const {
        try {
            action();
        } catch (const Error &error) {
            throw error.event() < 0 ? attribute_error(error, verb, index, cpu) : error;
        }
    }

private:
    static unsigned bit(Source source) { return 1U << static_cast<unsigned>(source); }
    void list_members();

    EventGroup events_;
    size_t first_event_;
    std::vector<size_t> members_;
    // Cached properties of the members, so that opening one member never scans them all.
    std::optional<size_t> anchor_; // the first member bound to PMUs; the group opens on those
    unsigned sources_ = 0;
    bool may_multiplex_ = false;
    bool suits_registers_ = false;
    bool has_levels_ = false;
    bool has_more_sites_ = false;
    bool has_undefined_probe_ = false;
    bool needs_slots_ = false;
};

} // namespace perfattach
