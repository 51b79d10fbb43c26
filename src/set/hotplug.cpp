// SPDX-License-Identifier: MIT
#include "set/hotplug.hpp"

#include "set/opener.hpp"

namespace perfattach {
namespace {

size_t table_size(const CpuList &cpus) {
    return cpus.empty() ? 0 : *std::prev(cpus.end()) + 1;
}

} // namespace

CpuFollower::CpuFollower(Context &context, std::span<const Group> groups, Scratch &scratch)
    : context_(context), scratch_(scratch), known_alive_(table_size(context.covered_cpus.cpus())) {
    has_hardware_ = std::ranges::any_of(
        groups, [](const Group &group) { return group.spec().may_multiplex(); });
    if (context.options.scope == PERF_SET_SCOPE_SYSTEM && has_hardware_) {
        generations_.emplace(context.kernel);
    }
    renew_liveness_events({});
}

size_t CpuFollower::fds_needed(Context &context) {
    return context.options.scope == PERF_SET_SCOPE_CGROUP ? context.covered_cpus.cpus().size() : 0;
}

CpuList CpuFollower::follow(std::span<Group> groups, bool was_counting) {
    unfinished_ |= context_.covered_cpus.update();
    const CpuList dead = find_dead_cpus(groups);
    CpuList touched;
    if (!unfinished_ && dead.empty()) {
        return touched;
    }
    unfinished_ = true; // so that the next poll retries if this one fails
    counting_ = was_counting;
    reopened_ = true;
    known_alive_.resize(std::max(known_alive_.size(), table_size(context_.covered_cpus.cpus())));
    std::vector<std::vector<Binding>> bindings;
    for (Group &group : groups) {
        retire_stale(group, bindings.emplace_back(group.spec().bindings(context_)), dead, touched);
    }
    renew_liveness_events(dead);
    for (size_t i = 0; i < groups.size(); i++) {
        open_missing(groups[i], bindings[i], touched);
    }
    for (const int cpu : touched) {
        context_.covered_cpus.note_gap(cpu);
    }
    unfinished_ = false;
    return touched;
}

CpuList CpuFollower::find_dead_cpus(std::span<const Group> groups) {
    CpuList dead;
    std::fill(known_alive_.begin(), known_alive_.end(), false);
    for (const auto &[cpu, liveness_event] : liveness_events_) {
        if (!liveness_event.is_running()) {
            dead.insert(cpu);
        }
    }
    for (const Group &group : groups) {
        check_group(group, dead);
    }
    reopened_ = reopened_ && !can_check_liveness();
    return dead;
}

bool CpuFollower::can_check_liveness() const {
    return context_.options.scope == PERF_SET_SCOPE_SYSTEM && context_.phase == Phase::running;
}

// A CPU's events die together, so checking the oldest is enough. Uncore events are each checked, as
// the kernel moves them to another CPU of their socket.
void CpuFollower::check_group(const Group &group, CpuList &dead) {
    const bool is_uncore = group.spec().has(Source::uncore);
    for (const Instance &instance : group.instances()) {
        const int cpu = instance.binding.cpu;
        if (!instance.counters) {
            unfinished_ |= instance.missing && context_.covered_cpus.cpus().contains(cpu);
        } else if (instance.detached) {
            dead.insert(cpu);
        } else if (can_check_liveness() && (is_uncore || reopened_ || !known_alive_[cpu])) {
            const Liveness liveness = instance.counters.liveness(scratch_);
            if (liveness == Liveness::dead || (liveness == Liveness::waiting && generations_ &&
                                               generations_->has_been_offline(cpu))) {
                dead.insert(cpu);
            }
            known_alive_[cpu] = known_alive_[cpu] || (liveness == Liveness::running && !is_uncore);
        }
    }
}

void CpuFollower::renew_liveness_events(const CpuList &dead) {
    const CpuList &cpus = context_.covered_cpus.cpus();
    if (generations_) {
        generations_->watch(cpus, dead);
    }
    if (context_.options.scope != PERF_SET_SCOPE_CGROUP) {
        return;
    }
    std::erase_if(liveness_events_, [&](const auto &liveness_event) {
        return dead.contains(liveness_event.first) || !cpus.contains(liveness_event.first);
    });
    // An empty LivenessEvent never runs, so its CPU is retried at the next poll.
    for (const int cpu : cpus) {
        liveness_events_.try_emplace(cpu, context_, cpu, has_hardware_ && !reopened_);
    }
}

void CpuFollower::retire_stale(Group &group, const std::vector<Binding> &bindings,
                               const CpuList &dead, CpuList &touched) {
    for (const Binding &binding : bindings) {
        group.instance_at(binding);
    }
    for (Instance &instance : group.instances()) {
        const int cpu = instance.binding.cpu;
        const bool belongs = std::ranges::binary_search(bindings, instance.binding);
        const bool stale = instance.counters && (!belongs || dead.contains(cpu));
        if (stale) {
            group.retire(context_.kernel, instance, counting_, scratch_);
            touched.insert(cpu);
        }
        instance.missing =
            !instance.counters && (belongs || (context_.covered_cpus.was_requested(cpu) &&
                                               !context_.covered_cpus.cpus().contains(cpu)));
        if (counting_ && (stale || instance.missing)) {
            instance.totals.flag(PERF_SET_COUNT_PARTIAL);
        }
    }
}

void CpuFollower::open_missing(Group &group, const std::vector<Binding> &bindings,
                               CpuList &touched) {
    for (const Binding &binding : bindings) {
        Instance &instance = group.instance_at(binding);
        const auto liveness_event = liveness_events_.find(binding.cpu);
        if (instance.counters ||
            (liveness_event != liveness_events_.end() && !liveness_event->second)) {
            continue;
        }
        Counters counters = Opener(context_, scratch_).open_on_cpu(group, binding);
        if (!counters) {
            continue;
        }
        if (context_.phase == Phase::running && !group.is_paused) {
            counters.start(context_.kernel);
        }
        instance.counters = std::move(counters);
        instance.missing = false;
        touched.insert(binding.cpu);
    }
}

} // namespace perfattach
