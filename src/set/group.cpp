// SPDX-License-Identifier: MIT
#include "set/group.hpp"

namespace perfattach {
namespace {

// The leading instances that are on the same CPU as the first.
std::span<const Instance> first_cpu(std::span<const Instance> instances) {
    const auto end = std::ranges::find_if(instances, [&](const Instance &instance) {
        return instance.binding.cpu != instances.front().binding.cpu;
    });
    return {instances.begin(), end};
}

} // namespace

Group::Group(GroupSpec spec) : spec_(std::move(spec)) {
    if (spec_.has_tool_events()) {
        tool_totals_.emplace(ToolClock::Times().size());
    }
}

void Group::replace(const Context &context, std::vector<NewCounters> fresh, Scratch &scratch) {
    const bool running = context.phase == Phase::running && !is_paused;
    samples_ = context.options.sample_hz != 0 || context.options.sample_period != 0;
    make_blanks();
    make_room(fresh);
    switch_over(context.kernel, fresh, running, scratch);
    auto next = fresh.begin();
    for (Instance &instance : instances_) {
        instance.totals.flag(running ? PERF_SET_COUNT_PARTIAL : 0);
        instance.totals.carry_over();
        set_levels(instance, nullptr);
        instance.detached = false;
        if (next != fresh.end() && next->binding == instance.binding) {
            instance.counters = std::move(next++->counters);
            instance.missing = !instance.counters;
        } else {
            instance.counters = {};
        }
    }
}

// Only sums over threads are reported, so any instance of a binding can serve any thread.
void Group::make_room(const std::vector<NewCounters> &fresh) {
    std::vector<Instance> added;
    added.reserve(fresh.size());
    auto instance = instances_.begin();
    for (const NewCounters &next : fresh) {
        while (instance != instances_.end() && instance->binding < next.binding) {
            instance++;
        }
        if (instance != instances_.end() && instance->binding == next.binding) {
            instance++;
        } else {
            added.push_back({next.binding, {}, Totals(spec_.values())});
        }
    }
    if (instances_.empty()) {
        instances_ = std::move(added);
        return;
    }
    instances_.reserve(instances_.size() + added.size());
    const auto middle = instances_.insert(instances_.end(), std::make_move_iterator(added.begin()),
                                          std::make_move_iterator(added.end()));
    std::ranges::inplace_merge(instances_, middle, {}, &Instance::binding);
}

void Group::switch_over(const Kernel &kernel, const std::vector<NewCounters> &fresh, bool running,
                        Scratch &scratch) {
    try {
        stop(kernel);
        for (const NewCounters &next : running ? fresh : std::span<const NewCounters>()) {
            switch_instance(kernel, next.binding, next.counters, true);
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

Instance &Group::instance_at(const Binding &binding) {
    const auto at = std::ranges::lower_bound(instances_, binding, {}, &Instance::binding);
    if (at != instances_.end() && at->binding == binding) {
        return *at;
    }
    return *instances_.insert(at, {binding, {}, Totals(spec_.values())});
}

void Group::retire(const Kernel &kernel, Instance &instance, bool was_counting,
                   Scratch &scratch) const {
    instance.counters.disable_for_good(kernel);
    // The stop read the final counts. A start since then has added only enabled time.
    if (was_counting || !spec_.may_multiplex()) {
        sample(instance, scratch, false);
    }
    instance.totals.carry_over();
    set_levels(instance, nullptr);
    instance.counters = {};
    instance.detached = false;
}

void Group::start(const Kernel &kernel) const {
    for (const Instance &instance : instances_) {
        switch_instance(kernel, instance.binding, instance.counters, true);
    }
}

void Group::stop(const Kernel &kernel) const {
    for (const Instance &instance : instances_) {
        switch_instance(kernel, instance.binding, instance.counters, false);
    }
}

void Group::disable_for_good(const Kernel &kernel) const noexcept {
    for (const Instance &instance : instances_) {
        instance.counters.disable_for_good(kernel);
    }
}

void Group::switch_instance(const Kernel &kernel, const Binding &binding, const Counters &counters,
                            bool on) const {
    const auto action = [&] { on ? counters.start(kernel) : counters.stop(kernel); };
    spec_.attributing_errors("event", spec_.members().front(), action, binding.cpu);
}

void Group::read_losses(int cpu, Scratch &scratch, std::span<uint64_t> lost) {
    const std::vector<size_t> &members = spec_.members();
    std::ranges::fill(lost.subspan(spec_.first_event(), size()), 0);
    const auto cpu_of = [](const Instance &instance) { return instance.binding.cpu; };
    for (auto at = std::ranges::lower_bound(instances_, cpu, {}, cpu_of);
         at != instances_.end() && cpu_of(*at) == cpu; ++at) {
        sample(*at, scratch, false);
        for (size_t slot = 0; slot < members.size(); slot++) {
            lost[spec_.first_event() + members[slot]] += at->totals.total(members.size() + slot);
        }
    }
}

void Group::advance_tool_events(const ToolClock &clock) {
    if (tool_totals_) {
        const auto [duration, user, system] = clock.totals();
        tool_totals_->advance(std::array{duration, duration, duration, user, system}.data());
        tool_totals_->flag(clock.is_partial() ? PERF_SET_COUNT_PARTIAL : 0);
    }
}

// CPU times are known only for the target as a whole.
perf_set_count Group::tool_row(const perf_set_count &blank, int cpu, Since since,
                               uint32_t flags) const {
    const ToolEvent tool = spec_.event(blank.event - spec_.first_event()).tool;
    perf_set_count row{.event = blank.event, .cpu = cpu};
    if (tool_totals_ && (cpu < 0 || tool == ToolEvent::duration)) {
        tool_totals_->add_to(row, static_cast<size_t>(tool), since);
    }
    set_state(row);
    row.flags = (tool == ToolEvent::duration ? 0 : row.flags) | (flags & PERF_SET_COUNT_ENDED);
    return row;
}

bool Group::is_plain() const {
    return instances_.size() == 1 && instances_.front().counters &&
           instances_.front().counters.is_simple() && spec_.members().size() == size() &&
           !spec_.is_pinned() && !spec_.has_levels() && !spec_.has(Source::uprobe);
}

void Group::withdraw_own_read() {
    if (own_read_) {
        own_read_->withdraw();
    }
}

void Group::restart(Since since) {
    if (since == since_reset && own_read_) {
        own_read_->restart();
    }
    if (tool_totals_) {
        tool_totals_->restart(since);
    }
    for (Instance &instance : instances_) {
        instance.totals.restart(since);
    }
    note_missing_instances();
    last_drops_ = since == since_reset ? drops_ : last_drops_;
}

void Group::note_missing_instances() {
    for (Instance &instance : instances_) {
        instance.totals.flag(instance.missing ? PERF_SET_COUNT_PARTIAL : 0);
    }
}

void Group::flag(uint32_t flags) {
    withdraw_own_read();
    for (Instance &instance : instances_) {
        instance.totals.flag(flags);
    }
}

void Group::mark_partial(const char *why) {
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

void Group::set_levels(Instance &instance, Reading *reading) const {
    for (size_t slot = 0; slot < spec_.members().size(); slot++) {
        if (spec_.event(spec_.members()[slot]).is_level) {
            instance.totals.set_level(slot, reading ? reading->value(slot) : 0);
        }
    }
}

void Group::make_blanks() {
    withdraw_own_read();
    blanks_.resize(spec_.size());
    for (size_t index = 0; index < spec_.size(); index++) {
        const Event &event = spec_.event(index);
        perf_set_count &row = blanks_[index];
        row = {.event = static_cast<uint32_t>(spec_.first_event() + index), .cpu = -1};
        if (event.unsupported) {
            row.state = PERF_SET_STATE_UNSUPPORTED;
        } else if (event.source == Source::tool) {
            row.state = tool_state;
            continue;
        } else if (shortfall_ || drops_) {
            row.flags |= PERF_SET_COUNT_PARTIAL;
        }
        // A clock counts in every mode, and only its samples keep to one.
        const bool keeps_to_mode = samples_ || !event.is_clock();
        row.flags |= keeps_to_mode && event.is_user_only() ? PERF_SET_COUNT_USER_ONLY : 0;
        row.flags |= event.substituted ? PERF_SET_COUNT_SUBSTITUTED : 0;
        row.flags |= event.is_per_core ? PERF_SET_COUNT_PER_CORE : 0;
        row.flags |= event.is_level ? PERF_SET_COUNT_LEVEL : 0;
    }
}

void Group::write_per_cpu(OutArray<perf_set_count> &out, Since since, uint32_t flags) const {
    if (instances_.empty()) {
        write_totals(out, since, flags);
    }
    for (std::span<const Instance> rest = instances_; !rest.empty();) {
        const std::span<const Instance> instances = first_cpu(rest);
        write_rows(out, instances, instances.front().binding.cpu, since, flags);
        rest = rest.subspan(instances.size());
    }
}

size_t Group::per_cpu_rows() const {
    size_t cpus = 0;
    for (std::span<const Instance> rest = instances_; !rest.empty(); cpus++) {
        rest = rest.subspan(first_cpu(rest).size());
    }
    return std::max<size_t>(cpus, 1) * spec_.size();
}

} // namespace perfattach
