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
    : context_(context), scratch_(scratch), vouched_for_(table_size(context.coverage.cpus())) {
    has_hardware_ = std::ranges::any_of(
        groups, [](const Group &group) { return group.recipe().may_multiplex(); });
    if (context.options.scope == PERF_SET_SCOPE_SYSTEM && has_hardware_) {
        lives_.emplace(context.kernel);
    }
    renew_witnesses({});
}

size_t CpuFollower::fds_needed(Context &context) {
    return context.options.scope == PERF_SET_SCOPE_CGROUP ? context.coverage.cpus().size() : 0;
}

CpuList CpuFollower::follow(std::span<Group> groups, bool was_counting) {
    unfinished_ |= context_.coverage.update();
    const CpuList dead = find_dead_cpus(groups);
    CpuList touched;
    if (!unfinished_ && dead.empty()) {
        return touched;
    }
    unfinished_ = true; // so that the next look carries on, should this one fail
    counting_ = was_counting;
    reopened_ = true;
    vouched_for_.resize(std::max(vouched_for_.size(), table_size(context_.coverage.cpus())));
    std::vector<std::vector<Spot>> spots;
    for (Group &group : groups) {
        retire_stale(group, spots.emplace_back(group.recipe().spots(context_)), dead, touched);
    }
    renew_witnesses(dead);
    for (size_t i = 0; i < groups.size(); i++) {
        open_missing(groups[i], spots[i], touched);
    }
    for (const int cpu : touched) {
        context_.coverage.note_gap(cpu);
    }
    unfinished_ = false;
    return touched;
}

CpuList CpuFollower::find_dead_cpus(std::span<const Group> groups) {
    CpuList dead;
    std::fill(vouched_for_.begin(), vouched_for_.end(), false);
    for (const auto &[cpu, witness] : witnesses_) {
        if (!witness.is_running()) {
            dead.insert(cpu);
        }
    }
    for (const Group &group : groups) {
        question(group, dead);
    }
    reopened_ = reopened_ && !has_a_pulse();
    return dead;
}

bool CpuFollower::has_a_pulse() const {
    return context_.options.scope == PERF_SET_SCOPE_SYSTEM && context_.phase == Phase::running;
}

// A CPU's events die together, so its oldest one answers for the rest. Uncore events answer only
// for themselves, as the kernel moves them to another CPU of their socket.
void CpuFollower::question(const Group &group, CpuList &dead) {
    const bool is_uncore = group.recipe().has(Source::uncore);
    for (const Site &site : group.sites()) {
        const int cpu = site.spot.cpu;
        if (!site.counters) {
            unfinished_ |= site.missing && context_.coverage.cpus().contains(cpu);
        } else if (site.dissolved) {
            dead.insert(cpu);
        } else if (has_a_pulse() && (is_uncore || reopened_ || !vouched_for_[cpu])) {
            const Pulse pulse = site.counters.pulse(scratch_);
            if (pulse == Pulse::dead ||
                (pulse == Pulse::waiting && lives_ && lives_->has_been_offline(cpu))) {
                dead.insert(cpu);
            }
            vouched_for_[cpu] = vouched_for_[cpu] || (pulse == Pulse::running && !is_uncore);
        }
    }
}

void CpuFollower::renew_witnesses(const CpuList &dead) {
    const CpuList &cpus = context_.coverage.cpus();
    if (lives_) {
        lives_->watch(cpus, dead);
    }
    if (context_.options.scope != PERF_SET_SCOPE_CGROUP) {
        return;
    }
    std::erase_if(witnesses_, [&](const auto &witness) {
        return dead.contains(witness.first) || !cpus.contains(witness.first);
    });
    // One that is empty never runs, so its CPU is tried again at the next look.
    for (const int cpu : cpus) {
        witnesses_.try_emplace(cpu, context_, cpu, has_hardware_ && !reopened_);
    }
}

void CpuFollower::retire_stale(Group &group, const std::vector<Spot> &spots, const CpuList &dead,
                               CpuList &touched) {
    for (const Spot &spot : spots) {
        group.site_at(spot);
    }
    for (Site &site : group.sites()) {
        const int cpu = site.spot.cpu;
        const bool belongs = std::ranges::binary_search(spots, site.spot);
        const bool stale = site.counters && (!belongs || dead.contains(cpu));
        if (stale) {
            group.retire(context_.kernel, site, counting_, scratch_);
            touched.insert(cpu);
        }
        site.missing = !site.counters && (belongs || (context_.coverage.insists_on(cpu) &&
                                                      !context_.coverage.cpus().contains(cpu)));
        if (counting_ && (stale || site.missing)) {
            site.tally.flag(PERF_SET_COUNT_PARTIAL);
        }
    }
}

void CpuFollower::open_missing(Group &group, const std::vector<Spot> &spots, CpuList &touched) {
    for (const Spot &spot : spots) {
        Site &site = group.site_at(spot);
        const auto witness = witnesses_.find(spot.cpu);
        if (site.counters || (witness != witnesses_.end() && !witness->second)) {
            continue;
        }
        Counters counters = Opener(context_, scratch_).open_on_cpu(group, spot);
        if (!counters) {
            continue;
        }
        if (context_.phase == Phase::running && !group.is_held) {
            counters.start(context_.kernel);
        }
        site.counters = std::move(counters);
        site.missing = false;
        touched.insert(spot.cpu);
    }
}

} // namespace perfattach
