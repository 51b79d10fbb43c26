// SPDX-License-Identifier: MIT
// Opens a set for the first time.
#include "set/set.hpp"

#include "base/text.hpp"
#include "events/probes.hpp"
#include "set/opener.hpp"
#include "set/uprobe_anchors.hpp"

#include <set>

namespace perfattach {
namespace {

size_t widest(const std::vector<EventGroup> &events) {
    return std::ranges::max_element(events, {}, [](const auto &group) { return group.size(); })
        ->size();
}

std::vector<Group> make_groups(std::vector<EventGroup> events) {
    std::vector<Group> groups;
    groups.reserve(events.size());
    size_t first = 0;
    for (EventGroup &group : events) {
        first += groups.emplace_back(GroupSpec(std::move(group), first)).size();
    }
    return groups;
}

bool has_uprobes(std::span<const Group> groups) {
    return std::ranges::any_of(groups,
                               [](const Group &group) { return group.spec().has(Source::uprobe); });
}

bool needs_listener(const Context &context, std::span<const Group> groups) {
    return Target::follows_family(context.options) || context.options.has(PERF_SET_PER_THREAD) ||
           (has_uprobes(groups) && !context.options.shares_probes);
}

size_t fds_needed(Context &context, std::span<const Group> groups) {
    size_t per_thread = 0;
    std::set<const ProbedFile *> files;
    size_t others = context.target.fds_needed() + CpuFollower::fds_needed(context) +
                    (needs_listener(context, groups) ? PollThread::fds_needed : 0) +
                    (has_uprobes(groups) ? 1 : 0);
    for (const Group &group : groups) {
        per_thread += group.spec().fds_per_thread(context);
        for (const size_t index : group.spec().members()) {
            const Event &event = group.spec().event(index);
            others += (event.file && files.insert(event.file.get()).second ? 1 : 0) +
                      (event.definition ? event.definition->fds() : 0);
        }
    }
    if (context.options.has(PERF_SET_PER_THREAD)) {
        others += ThreadCounts::fds_needed(context, groups);
    }
    return per_thread * context.target.threads().size() + others;
}

// A probe that is not defined in tracefs still counts the threads that exist.
void define_probe(Context &context, Event &probe) {
    try {
        define_in_tracefs(context.kernel, probe);
    } catch (const Error &error) {
        if (error.is_shortage() || probe.needs_definition) {
            throw error.within(fmt::format("cannot define {} in tracefs", quote(probe.name)));
        }
        return;
    }
    if (probe.file && context.options.inherits()) {
        probe.definition->hold(anchor_uprobe(context, probe.definition->id()));
    }
}

void define_probes(Context &context, std::span<Group> groups) {
    for (Group &group : groups) {
        for (size_t index = 0; index < group.size(); index++) {
            if (const Event &event = group.spec().event(index);
                event.is_probe() && !event.unsupported &&
                (context.options.inherits() || event.needs_definition)) {
                group.spec().amend(index, [&](Event &probe) { define_probe(context, probe); });
            }
        }
    }
}

// Gives each event of one group a group of its own.
std::vector<Group> split_group(std::span<const Group> groups, size_t first_event) {
    std::vector<EventGroup> events;
    for (const Group &group : groups) {
        if (group.spec().first_event() != first_event) {
            events.push_back(group.spec().events());
            continue;
        }
        for (const Event &event : group.spec().events()) {
            events.emplace_back(1, event).front().is_weak = false;
        }
    }
    return make_groups(std::move(events));
}

} // namespace

Set::Set(const Kernel &kernel, std::vector<EventGroup> events, SetOptions options)
    : context_(kernel, std::move(options)), scratch_(widest(events)),
      groups_(make_groups(std::move(events))) {
    try {
        open();
    } catch (const Error &error) {
        if (error.code() != EMFILE) {
            throw;
        }
        // fds_needed() needs a file descriptor itself, so free some.
        listener_.reset();
        follower_.reset();
        for (Group &group : groups_) {
            std::ranges::for_each(group.instances(),
                                  [](Instance &instance) { instance.counters = {}; });
        }
        throw error.within(
            fmt::format("the set needs {} descriptors", fds_needed(context_, groups_)));
    }
    if (context_.options.has(PERF_SET_WATCH_CPUS)) {
        watch_cpus();
    }
}

void Set::open() {
    const std::lock_guard lock(mutex_);
    if (needs_listener(context_, groups_)) {
        start_listener();
    }
    define_probes(context_, groups_);
    context_.reports_exits = ExitCounts::suit(context_, groups_);
    if (!open_groups()) {
        throw context_.target.gone();
    }
    bool has_tool_events = false;
    bool has_cpu_times = false;
    for (const Group &group : groups_) {
        for (const Event &event :
             group.spec().has_tool_events() ? group.spec().events() : std::span<const Event>()) {
            has_tool_events = true;
            has_cpu_times |= event.tool != ToolEvent::duration && !event.unsupported;
        }
    }
    if (has_tool_events) {
        tool_clock_.emplace(context_, has_cpu_times);
    }
    context_.target.watch(listener_ ? &listener_->waker() : nullptr);
    if (context_.options.has(PERF_SET_PER_THREAD)) {
        threads_ = std::make_unique<ThreadCounts>(context_, groups_, scratch_,
                                                  listener_ ? &listener_->waker() : nullptr);
    }
    may_drop_ = std::ranges::any_of(groups_, [](const Group &group) {
        return group.spec().has(Source::tracepoint) || group.spec().samples();
    });
    if (may_drop_) {
        rate_limit_path_ = context_.kernel.proc("sys/kernel/perf_event_max_sample_rate");
    }
    const auto is_bound = [](const Group &group) {
        return !group.instances().empty() && group.instances().back().binding.cpu != -1;
    };
    if (context_.options.is_task() && std::ranges::any_of(groups_, is_bound)) {
        opened_on_ = context_.covered_cpus.cpus();
    }
    const size_t with_own_reads = is_plain() ? std::min(groups_.size(), own_reads_.size() - 1) : 0;
    for (size_t group = 0; group < with_own_reads; group++) {
        if (groups_[group].is_plain()) {
            own_reads_[group + 1] = groups_[group].allow_own_reads(context_.target.opener());
        }
    }
    own_reads_[0] = groups_.size() == 1 ? own_reads_[1] : nullptr;
}

bool Set::open_groups() {
    for (;;) {
        try {
            OpenFallbacks fallbacks(context_, groups_);
            if (!context_.options.is_task()) {
                follower_.emplace(context_, groups_, scratch_);
            }
            const bool alive = Opener(context_, scratch_, &fallbacks).open(groups_);
            fallbacks.require_an_event();
            return alive || std::ranges::all_of(groups_, [](const Group &group) {
                       return group.spec().members().empty();
                   });
        } catch (const WeakGroupRefused &refused) {
            groups_ = split_group(groups_, refused.first_event);
        }
    }
}

size_t Set::descriptors_needed(const Kernel &kernel, std::vector<EventGroup> events,
                               SetOptions options) {
    Context context(kernel, std::move(options));
    return fds_needed(context, make_groups(std::move(events)));
}

size_t Set::dry_run(const Kernel &kernel, std::vector<EventGroup> events, SetOptions options) {
    Context context(kernel, std::move(options));
    std::vector<Group> groups = make_groups(std::move(events));
    define_probes(context, groups);
    context.reports_exits = ExitCounts::suit(context, groups);
    for (;;) {
        try {
            OpenFallbacks(context, groups).require_an_event();
            return fds_needed(context, groups);
        } catch (const WeakGroupRefused &refused) {
            groups = split_group(groups, refused.first_event);
        }
    }
}

} // namespace perfattach
