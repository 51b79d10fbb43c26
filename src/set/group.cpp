// SPDX-License-Identifier: MIT
#include "set/group.hpp"

namespace perfattach {
namespace {

// The sites at the front that are on the same CPU as the first.
std::span<const Site> first_cpu(std::span<const Site> sites) {
    const auto end = std::ranges::find_if(
        sites, [&](const Site &site) { return site.spot.cpu != sites.front().spot.cpu; });
    return {sites.begin(), end};
}

} // namespace

void Group::replace(const Context &context, std::vector<Fresh> fresh, Scratch &scratch) {
    const bool running = context.phase == Phase::running && !is_held;
    samples_ = context.options.sample_hz != 0 || context.options.sample_period != 0;
    make_blanks();
    make_room(fresh);
    hand_over(context.kernel, fresh, running, scratch);
    auto next = fresh.begin();
    for (Site &site : sites_) {
        site.tally.flag(running ? PERF_SET_COUNT_PARTIAL : 0);
        site.tally.carry_over();
        set_levels(site, nullptr);
        site.dissolved = false;
        if (next != fresh.end() && next->spot == site.spot) {
            site.counters = std::move(next++->counters);
            site.missing = !site.counters;
        } else {
            site.counters = {};
        }
    }
}

// Only sums over threads are reported, so any site of a spot will do for any thread.
void Group::make_room(const std::vector<Fresh> &fresh) {
    std::vector<Site> added;
    added.reserve(fresh.size());
    auto site = sites_.begin();
    for (const Fresh &next : fresh) {
        while (site != sites_.end() && site->spot < next.spot) {
            site++;
        }
        if (site != sites_.end() && site->spot == next.spot) {
            site++;
        } else {
            added.push_back({next.spot, {}, Tally(recipe_.members().size())});
        }
    }
    sites_.reserve(sites_.size() + added.size());
    const auto middle = sites_.insert(sites_.end(), std::make_move_iterator(added.begin()),
                                      std::make_move_iterator(added.end()));
    std::ranges::inplace_merge(sites_, middle, {}, &Site::spot);
}

void Group::hand_over(const Kernel &kernel, const std::vector<Fresh> &fresh, bool running,
                      Scratch &scratch) {
    try {
        stop(kernel);
        for (const Fresh &next : running ? fresh : std::span<const Fresh>()) {
            switch_site(kernel, next.spot, next.counters, true);
        }
        sample(scratch, false);
    } catch (const Error &) {
        if (running) {
            note_gap();
            start(kernel);
        }
        throw;
    }
}

Site &Group::site_at(const Spot &spot) {
    const auto at = std::ranges::lower_bound(sites_, spot, {}, &Site::spot);
    if (at != sites_.end() && at->spot == spot) {
        return *at;
    }
    return *sites_.insert(at, {spot, {}, Tally(recipe_.members().size())});
}

void Group::retire(const Kernel &kernel, Site &site, bool was_counting, Scratch &scratch) const {
    site.counters.silence(kernel);
    // The stop took its last counts. A start since then has added only enabled time.
    if (was_counting || !recipe_.may_multiplex()) {
        sample(site, scratch, false);
    }
    site.tally.carry_over();
    set_levels(site, nullptr);
    site.counters = {};
    site.dissolved = false;
}

void Group::start(const Kernel &kernel) const {
    for (const Site &site : sites_) {
        switch_site(kernel, site.spot, site.counters, true);
    }
}

void Group::stop(const Kernel &kernel) const {
    for (const Site &site : sites_) {
        switch_site(kernel, site.spot, site.counters, false);
    }
}

void Group::switch_site(const Kernel &kernel, const Spot &spot, const Counters &counters,
                        bool on) const {
    const auto action = [&] { on ? counters.start(kernel) : counters.stop(kernel); };
    recipe_.blaming("event", recipe_.members().front(), action, spot.cpu);
}

void Group::restart(Since since) {
    for (Site &site : sites_) {
        site.tally.restart(since);
    }
    note_missing_sites();
    last_drops_ = since == since_reset ? drops_ : last_drops_;
}

void Group::note_missing_sites() {
    for (Site &site : sites_) {
        site.tally.flag(site.missing ? PERF_SET_COUNT_PARTIAL : 0);
    }
}

void Group::flag(uint32_t flags) {
    for (Site &site : sites_) {
        site.tally.flag(flags);
    }
}

void Group::fall_short(const char *why) {
    shortfall_ = why;
    make_blanks();
}

void Group::set_drops(const char *why) {
    if (why != drops_) {
        note_gap();
        drops_ = why;
        last_drops_ = why ? why : last_drops_;
        make_blanks();
    }
}

void Group::set_levels(Site &site, Reading *reading) const {
    for (size_t slot = 0; slot < recipe_.members().size(); slot++) {
        if (recipe_.event(recipe_.members()[slot]).is_level) {
            site.tally.set_level(slot, reading ? reading->value(slot) : 0);
        }
    }
}

void Group::make_blanks() {
    blanks_.resize(recipe_.size());
    for (size_t index = 0; index < recipe_.size(); index++) {
        const Event &event = recipe_.event(index);
        perf_set_count &row = blanks_[index];
        row = {.event = static_cast<uint32_t>(recipe_.first_event() + index), .cpu = -1};
        if (event.unsupported) {
            row.state = PERF_SET_STATE_UNSUPPORTED;
        } else if (shortfall_ || drops_) {
            row.flags |= PERF_SET_COUNT_PARTIAL;
        }
        // A clock counts in every mode, and only its samples keep to one.
        const bool keeps_to_mode = samples_ || !event.is_clock();
        row.flags |= keeps_to_mode && event.is_user_only() ? PERF_SET_COUNT_USER_ONLY : 0;
        row.flags |= event.substituted ? PERF_SET_COUNT_SUBSTITUTED : 0;
        row.flags |= event.is_level ? PERF_SET_COUNT_LEVEL : 0;
    }
}

void Group::write_per_cpu(OutArray<perf_set_count> &out, Since since, uint32_t flags) const {
    if (sites_.empty()) {
        write_totals(out, since, flags);
    }
    for (std::span<const Site> rest = sites_; !rest.empty();) {
        const std::span<const Site> sites = first_cpu(rest);
        write_rows(out, sites, sites.front().spot.cpu, since, flags);
        rest = rest.subspan(sites.size());
    }
}

size_t Group::per_cpu_rows() const {
    size_t cpus = 0;
    for (std::span<const Site> rest = sites_; !rest.empty(); cpus++) {
        rest = rest.subspan(first_cpu(rest).size());
    }
    return std::max<size_t>(cpus, 1) * recipe_.size();
}

} // namespace perfattach
