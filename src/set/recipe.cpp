// SPDX-License-Identifier: MIT
#include "set/recipe.hpp"

#include "base/text.hpp"
#include "kernel/user_read.hpp"

#include <algorithm>

namespace perfattach {
namespace {

const Encoding *encoding_on(const Event &event, const std::string &pmu) {
    const auto found = std::ranges::find_if(event.encodings, [&](const Encoding &encoding) {
        return !encoding.home || encoding.home->name() == pmu;
    });
    return found == event.encodings.end() ? nullptr : &*found;
}

CpuList cpus_of(const std::vector<Pmu> &pmus) {
    CpuList cpus;
    for (const Pmu &pmu : pmus) {
        cpus = cpus | pmu.cpus();
    }
    return cpus;
}

} // namespace

Recipe::Recipe(EventGroup events, size_t first_event)
    : events_(std::move(events)), first_event_(first_event) {
    list_members();
}

void Recipe::list_members() {
    members_.clear();
    for (size_t index = 0; index < events_.size(); index++) {
        if (!events_[index].unsupported) {
            members_.push_back(index);
        }
    }
}

size_t Recipe::slot(size_t index) const {
    return std::ranges::lower_bound(members_, index) - members_.begin();
}

bool Recipe::has(Source source) const {
    return std::ranges::any_of(members_, [&](size_t i) { return events_[i].source == source; });
}

bool Recipe::may_multiplex() const {
    return std::ranges::any_of(members_, [&](size_t i) { return events_[i].may_multiplex(); });
}

bool Recipe::inherits(const Context &context) const {
    return context.options.inherits() && !has(Source::kprobe) && !has(Source::uprobe);
}

bool Recipe::reads_from_registers(const Context &context) const {
    // A sampling event's one mapping is left for the caller's ring buffer.
    const auto qualifies = [&](size_t index) {
        const Event &event = events_[index];
        return event.source == Source::core && !event.encodings.front().home &&
               event.encodings.front().attr.sample_period == 0;
    };
    return user_reads_exist && context.target.is_own_thread() && !context.options.is_per_cpu() &&
           !context.options.has(PERF_SET_SYSCALL_READS) && std::ranges::all_of(members_, qualifies);
}

bool Recipe::needs_timer(const Context &context, const Spot &spot) const {
    return context.options.is_task() && spot.cpu != -1 && may_multiplex();
}

std::optional<std::vector<Pmu>> Recipe::homes(size_t count) const {
    std::optional<std::vector<Pmu>> shared;
    for (const size_t index : std::span(members_).first(count)) {
        const Event &event = events_[index];
        if (shared) {
            std::erase_if(*shared, [&](const Pmu &pmu) { return !encoding_on(event, pmu.name()); });
            continue;
        }
        for (const Encoding &encoding : event.encodings) {
            if (encoding.home) {
                (shared ? *shared : shared.emplace()).push_back(*encoding.home);
            }
        }
    }
    return shared;
}

std::optional<std::pair<size_t, Error>> Recipe::misfit(Context &context) const {
    for (size_t count = 1; count <= members_.size(); count++) {
        const size_t index = members_[count - 1];
        const auto pmus = events_[index].encodings.front().home ? homes(count) : std::nullopt;
        if (!pmus) {
            continue;
        }
        if (events_[index].source == Source::uncore &&
            context.options.scope != PERF_SET_SCOPE_SYSTEM) {
            return {{index, Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                  "it counts a whole socket or device; use the system scope")}};
        }
        if (pmus->empty()) {
            return {{index, Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                                  "it is on another PMU than the events before it in its group; "
                                  "put it in a group of its own")}};
        }
        if (const CpuList cpus = cpus_of(*pmus); (cpus & context.coverage.cpus()).empty()) {
            return {
                {index, Error(ENODEV, PERFATTACH_REASON_BAD_CPU,
                              "its PMU counts only on CPUs {}; include one of them", cpus.text())}};
        }
    }
    return std::nullopt;
}

std::vector<Spot> Recipe::spots(Context &context) const {
    std::vector<Spot> spots;
    if (members_.empty()) {
        return spots;
    }
    const auto pmus = homes(members_.size());
    const bool roams = !context.options.is_per_cpu();
    if (!pmus && roams) {
        return {{-1, {""}}};
    }
    const CpuList &cpus = context.coverage.cpus();
    if (!pmus) {
        spots.reserve(cpus.size());
        for (const int cpu : cpus) {
            spots.push_back({cpu, {""}});
        }
    } else if (roams && (cpus - cpus_of(*pmus)).empty()) {
        Spot &anywhere = spots.emplace_back();
        std::ranges::transform(*pmus, std::back_inserter(anywhere.pmus), &Pmu::name);
    } else {
        for (const Pmu &pmu : *pmus) {
            for (const int cpu : pmu.cpus() & cpus) {
                spots.push_back({cpu, {pmu.name()}});
            }
        }
        std::ranges::sort(spots);
    }
    return spots;
}

size_t Recipe::fds_per_thread(Context &context) const {
    size_t fds = 0;
    for (const Spot &spot : spots(context)) {
        fds += spot.pmus.size() * members_.size() + (needs_timer(context, spot) ? 1 : 0);
    }
    return fds;
}

perf_event_attr Recipe::attr(const Context &context, size_t index, const std::string &pmu) const {
    const Event &event = events_[index];
    perf_event_attr attr = event.attr_for(*encoding_on(event, pmu));
    const bool leads = index == members_.front();
    // Members stay enabled and the leader alone is switched: switching them all loses counts.
    attr.disabled = leads;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (leads && members_.size() > 1) {
        attr.read_format |= PERF_FORMAT_GROUP;
    }
    follow_leader(context, attr);
    if (!event.verbatim && attr.config1 == 0 && reads_from_registers(context)) {
        ask_for_user_reads(attr);
    }
    return attr;
}

void Recipe::follow_leader(const Context &context, perf_event_attr &attr) const {
    attr.inherit = inherits(context);
    attr.inherit_thread = attr.inherit && !context.options.has(PERF_SET_CHILDREN);
    attr.enable_on_exec |= attr.disabled && context.phase == Phase::awaiting_exec;
}

Error Recipe::blame(const Error &error, std::string_view verb, size_t index, int cpu) const {
    const std::string where = cpu < 0 ? "" : fmt::format(" on CPU {}", cpu);
    return error.within(fmt::format("{} {}{}", verb, quote(events_[index].name), where))
        .on_event(first_event_ + index)
        .on_cpu(cpu < 0 ? error.cpu() : cpu);
}

} // namespace perfattach
