// SPDX-License-Identifier: MIT
#include "set/group_spec.hpp"

#include "base/text.hpp"
#include "kernel/perf/user_read.hpp"

#include <algorithm>

namespace perfattach {
namespace {

const Encoding *encoding_on(const Event &event, const std::string &pmu) {
    const auto found = std::ranges::find_if(event.encodings, [&](const Encoding &encoding) {
        return !encoding.home || encoding.home->name() == pmu;
    });
    return found == event.encodings.end() ? nullptr : &*found;
}

bool is_bound(const Event &event) {
    return event.encodings.front().home.has_value();
}

std::vector<Pmu> homes_of(const Event &event) {
    std::vector<Pmu> pmus;
    for (const Encoding &encoding : event.encodings) {
        if (encoding.home) {
            pmus.push_back(*encoding.home);
        }
    }
    return pmus;
}

CpuList cpus_of(const std::vector<Pmu> &pmus) {
    CpuList cpus;
    for (const Pmu &pmu : pmus) {
        cpus = cpus | pmu.cpus();
    }
    return cpus;
}

// An event can be mapped only once, and a sampling event's mapping is left for the caller's ring
// buffer. The topdown register holds all metrics as fractions, and reading it disturbs `slots`.
bool suits_registers(const Event &event) {
    const perf_event_attr &attr = event.encodings.front().attr;
    return event.source == Source::core && !is_bound(event) && attr.sample_period == 0 &&
           !is_topdown_metric(attr) && !is_slots(attr) && !event.is_level;
}

// A group opens once on each PMU of its anchor. An event with different PMUs would miss some of its
// own, and an unbound event would be counted again for each PMU that shares a CPU.
bool can_join(const Event &event, const Event &anchor) {
    if (!is_bound(event)) {
        return anchor.source != Source::uncore || anchor.encodings.size() == 1;
    }
    return std::ranges::equal(homes_of(event), homes_of(anchor), {}, &Pmu::type, &Pmu::type);
}

} // namespace

GroupSpec::GroupSpec(EventGroup events, size_t first_event)
    : events_(std::move(events)), first_event_(first_event) {
    list_members();
}

void GroupSpec::list_members() {
    members_.clear();
    members_.reserve(events_.size());
    anchor_.reset();
    sources_ = 0;
    may_multiplex_ = false;
    suits_registers_ = true;
    has_levels_ = has_more_sites_ = has_undefined_probe_ = needs_slots_ = false;
    for (size_t index = 0; index < events_.size(); index++) {
        const Event &event = events_[index];
        if (!event.unsupported) {
            sources_ |= bit(event.source);
            suits_registers_ &= suits_registers(event);
        }
        if (!event.is_opened()) {
            continue;
        }
        members_.push_back(index);
        if (!anchor_ && is_bound(event)) {
            anchor_ = index;
        }
        may_multiplex_ |= event.may_multiplex();
        has_levels_ |= event.is_level;
        has_more_sites_ |= !event.more_sites().empty() && !event.definition;
        has_undefined_probe_ |= event.is_probe() && !event.definition;
        needs_slots_ |= std::ranges::any_of(event.encodings, &Encoding::needs_slots) &&
                        !is_slots(events_[members_.front()].encodings.front().attr);
    }
}

size_t GroupSpec::slot(size_t index) const {
    return std::ranges::lower_bound(members_, index) - members_.begin();
}

bool GroupSpec::samples() const {
    return std::ranges::any_of(members_, [&](size_t index) {
        return events_[index].encodings.front().attr.sample_period != 0;
    });
}

bool GroupSpec::inherits(const Context &context) const {
    return context.options.inherits() && !has_undefined_probe_ && !is_for_one_thread;
}

std::optional<perf_event_attr> GroupSpec::slots_leader(const Context &context,
                                                       const std::string &pmu) const {
    const auto metric = std::ranges::find_if(
        members_, [&](size_t index) { return encoding_on(events_[index], pmu)->needs_slots; });
    if (!needs_slots_ || metric == members_.end()) {
        return std::nullopt;
    }
    const perf_event_attr first = attr(context, members_.front(), pmu);
    perf_event_attr leader = attr(context, *metric, pmu);
    leader.config = slots_config;
    leader.sample_period = leader.freq = 0;
    leader.disabled = 1;
    leader.pinned = first.pinned;
    leader.exclusive = first.exclusive;
    leader.enable_on_exec = first.enable_on_exec;
    return leader;
}

const Event *GroupSpec::stale_probe() const {
    for (const size_t index : has(Source::uprobe) ? members_ : std::span<const size_t>()) {
        if (events_[index].file && events_[index].file->was_overwritten()) {
            return &events_[index];
        }
    }
    return nullptr;
}

bool GroupSpec::reads_from_registers(const Context &context) const {
    return user_reads_exist && context.target.is_own_thread() && !context.options.is_per_cpu() &&
           context.options.has(PERF_SET_REGISTER_READS) &&
           !context.options.has(PERF_SET_SYSCALL_READS) && suits_registers_;
}

bool GroupSpec::needs_timer(const Context &context, const Binding &binding) const {
    return context.options.is_task() && binding.cpu != -1 && may_multiplex();
}

std::optional<std::pair<size_t, Error>> GroupSpec::incompatible_member(Context &context) const {
    if (!anchor_) {
        return std::nullopt;
    }
    const Event &anchor = events_[*anchor_];
    if (anchor.source == Source::uncore && context.options.scope != PERF_SET_SCOPE_SYSTEM) {
        return {{*anchor_, Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                 "it counts a whole socket or device; use the system scope")}};
    }
    if (const CpuList cpus = cpus_of(homes_of(anchor));
        (cpus & context.covered_cpus.cpus()).empty()) {
        const std::string why =
            cpus.empty()
                ? "its PMU has no CPU online; bring one online"
                : fmt::format("its PMU counts only on CPUs {}; include one of them", cpus.text());
        return {{*anchor_, Error(ENODEV, PERFATTACH_REASON_BAD_CPU, "{}", why)}};
    }
    for (const size_t index : members_) {
        if (!can_join(events_[index], anchor)) {
            return {{index, Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                  "it is not on the same PMUs as {}; put it in a group of its own",
                                  quote(anchor.name))}};
        }
    }
    return std::nullopt;
}

std::vector<Binding> GroupSpec::bindings(Context &context) const {
    std::vector<Binding> bindings;
    if (members_.empty() || stale_probe()) {
        return bindings;
    }
    const bool on_any_cpu =
        !context.options.is_per_cpu() && !(context.reports_exits && inherits(context));
    if (!anchor_ && on_any_cpu) {
        bindings.push_back({-1, std::vector<std::string>(1)});
        return bindings;
    }
    const CpuList &cpus = context.covered_cpus.cpus();
    if (!anchor_) {
        bindings.reserve(cpus.size());
        for (const int cpu : cpus) {
            bindings.push_back({cpu, std::vector<std::string>(1)});
        }
        return bindings;
    }
    std::vector<Pmu> pmus = homes_of(events_[*anchor_]);
    // x86 refuses any event for a kind of core that has no CPU online.
    std::erase_if(pmus, [](const Pmu &pmu) { return pmu.cpus().empty(); });
    if (on_any_cpu && (cpus - cpus_of(pmus)).empty()) {
        Binding &anywhere = bindings.emplace_back();
        std::ranges::transform(pmus, std::back_inserter(anywhere.pmus), &Pmu::name);
    } else {
        for (const Pmu &pmu : pmus) {
            for (const int cpu : pmu.cpus() & cpus) {
                bindings.push_back({cpu, {pmu.name()}});
            }
        }
        std::ranges::sort(bindings);
    }
    return bindings;
}

size_t GroupSpec::fds_per_thread(Context &context) const {
    size_t events = members_.size();
    for (const size_t index : members_) {
        events += events_[index].definition ? 0 : events_[index].more_sites().size();
    }
    size_t fds = 0;
    for (const Binding &binding : bindings(context)) {
        fds += needs_timer(context, binding) ? 1 : 0;
        for (const std::string &pmu : binding.pmus) {
            fds += events + (needs_slots_ && slots_leader(context, pmu) ? 1 : 0);
        }
    }
    return fds;
}

perf_event_attr GroupSpec::attr(const Context &context, size_t index,
                                const std::string &pmu) const {
    const Event &event = events_[index];
    perf_event_attr attr = event.attr_for(*encoding_on(event, pmu));
    if (event.definition) {
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = event.definition->id();
        attr.config1 = attr.config2 = 0;
    }
    const bool leads = index == members_.front();
    // Members stay enabled, and only the leader is toggled: toggling them all loses counts.
    attr.disabled = leads;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (leads && is_read_as_a_group()) {
        attr.read_format |= PERF_FORMAT_GROUP;
    }
    // Without the group format, a sample would have the count of only one kernel event.
    if (has_extra_events() && !event.verbatim) {
        attr.sample_type &= ~uint64_t{PERF_SAMPLE_READ};
    }
    if (counts_losses()) {
        attr.read_format |= format_lost;
    }
    follow_leader(context, attr);
    if (!event.verbatim && attr.config1 == 0 && reads_from_registers(context)) {
        ask_for_user_reads(attr);
    }
    return attr;
}

void GroupSpec::follow_leader(const Context &context, perf_event_attr &attr) const {
    attr.inherit = inherits(context);
    attr.inherit_thread = attr.inherit && !context.target.passes_to_children();
    attr.inherit_stat |= attr.inherit && context.reports_exits;
    attr.enable_on_exec |= attr.disabled && context.phase == Phase::awaiting_exec;
}

Error GroupSpec::attribute_error(const Error &error, std::string_view verb, size_t index,
                                 int cpu) const {
    const std::string where = cpu < 0 ? "" : fmt::format(" on CPU {}", cpu);
    return error.within(fmt::format("{} {}{}", verb, quote(events_[index].name), where))
        .on_event(first_event_ + index)
        .on_cpu(cpu < 0 ? error.cpu() : cpu);
}

} // namespace perfattach
