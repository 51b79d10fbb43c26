// SPDX-License-Identifier: MIT
#pragma once

#include "base/out_array.hpp"
#include "set/own_read.hpp"
#include "set/tool_clock.hpp"

namespace perfattach {

// A group at one binding, for one thread. Its totals persist when the kernel events are replaced.
struct Instance {
    Binding binding;
    Counters counters;
    Totals totals;
    bool detached = false;
    // It should be counting and is not, so every interval is partial.
    bool missing = false;
};

// Newly opened events for a binding. `counters` is empty if the CPU was going offline.
struct NewCounters {
    Binding binding;
    Counters counters;
};

// One group of a set: all its current and past instances, and the rows that they sum to.
class Group {
public:
    explicit Group(GroupSpec spec);

    GroupSpec &spec() { return spec_; }
    const GroupSpec &spec() const { return spec_; }
    size_t size() const { return spec_.size(); }
    // Sorted by binding.
    std::span<Instance> instances() { return instances_; }
    std::span<const Instance> instances() const { return instances_; }

    // Replaces all current events with `fresh`, which is sorted by binding, and carries the totals
    // over. On failure the current events stay.
    void replace(const Context &context, std::vector<NewCounters> fresh, Scratch &scratch);
    // Finds or adds the instance of a single-thread binding. Invalidates references to instances.
    Instance &instance_at(const Binding &binding);
    // Saves an instance's final counts, and closes its events.
    void retire(const Kernel &kernel, Instance &instance, bool was_counting,
                Scratch &scratch) const;

    // A paused group does not start with its set.
    bool is_paused = false;

    void start(const Kernel &kernel) const;
    void stop(const Kernel &kernel) const;
    void disable_for_good(const Kernel &kernel) const noexcept;

    // Updates the totals. Returns false if a CPU has been offline.
    [[gnu::always_inline]] bool sample(Scratch &scratch, bool by_target) {
        if (own_read_ && by_target) {
            own_read_->pass_on(instances_.front().totals);
        }
        bool intact = true;
        for (Instance &instance : instances_) {
            intact &= sample(instance, scratch, by_target);
        }
        return intact;
    }
    // Sets `lost` for each member, by its index in the set, to the records that it has lost on a
    // CPU.
    void read_losses(int cpu, Scratch &scratch, std::span<uint64_t> lost);
    void advance_tool_events(const ToolClock &clock);
    void restart(Since since);
    // These flag the current intervals: of all instances, or only of those that are missing.
    void note_gap() { flag(PERF_SET_COUNT_PARTIAL); }
    void flag(uint32_t flags);
    void note_missing_instances();

    // Why every row is permanently partial, or null.
    const char *shortfall() const { return shortfall_; }
    void mark_partial(const char *why);
    // Records why the kernel may be dropping counts from now on. Null means that it no longer is.
    void set_drops(const char *why);
    const char *drops() const { return drops_; }
    const char *last_drops() const { return last_drops_; }

    // The fixed part of an event's rows: its index, its flags, and whether it is unsupported.
    const perf_set_count &blank_row(size_t index) const { return blanks_[index]; }

    void write_totals(OutArray<perf_set_count> &out, Since since, uint32_t flags) const {
        write_rows(out, instances_, -1, since, flags);
    }
    void write_per_cpu(OutArray<perf_set_count> &out, Since since, uint32_t flags) const;

    // Whether one read gives all the rows, with no correction, and only a reopen replaces the
    // events.
    bool is_plain() const;
    OwnRead *allow_own_reads(const ThreadMark &thread) {
        own_read_ = std::make_unique<OwnRead>(thread, size());
        return own_read_.get();
    }
    // Null unless they are allowed.
    OwnRead *own_read() const { return own_read_.get(); }
    // For the counted thread, after a sample().
    void prepare_own_read() {
        if (own_read_ && !shortfall_ &&
            Totals::Interval(instances_.front().totals, since_reset).is_exact()) {
            own_read_->prepare(instances_.front().counters, instances_.front().totals, blanks_);
        }
    }
    size_t per_cpu_rows() const;

private:
    // Marks the blank row of a tool event. No caller sees it.
    static constexpr uint32_t tool_state = UINT32_MAX;

    [[gnu::always_inline]] bool sample(Instance &instance, Scratch &scratch, bool by_target) const {
        if (!instance.counters) {
            return true;
        }
        const ReadStatus status = instance.counters.read(scratch, by_target);
        if (status == ReadStatus::evicted) [[unlikely]] {
            instance.totals.flag(PERF_SET_COUNT_STARVED);
            return true;
        }
        instance.totals.advance(scratch.sum.counts());
        if (spec_.has_levels()) [[unlikely]] {
            set_levels(instance, &scratch.sum);
        }
        instance.detached = status == ReadStatus::detached;
        return !instance.detached;
    }

    void write_rows(OutArray<perf_set_count> &out, std::span<const Instance> instances, int cpu,
                    Since since, uint32_t flags) const {
        // One instance takes one cheap syscall, so the cost of the general sum would be noticeable.
        if (instances.size() == 1) {
            if (const Totals::Interval interval(instances.front().totals, since);
                interval.is_exact()) {
                write_exact(out, interval, cpu, since, flags);
                return;
            }
        }
        write_each(out, cpu, since, flags, [&](perf_set_count &row, size_t slot) {
            for (const Instance &instance : instances) {
                instance.totals.add_to(row, slot, since);
            }
            set_state(row);
            row.value = row.flags & PERF_SET_COUNT_LEVEL ? row.raw : row.value;
        });
    }

    [[gnu::always_inline]] void write_exact(OutArray<perf_set_count> &out,
                                            const Totals::Interval &interval, int cpu, Since since,
                                            uint32_t flags) const {
        write_each(out, cpu, since, flags,
                   [&](perf_set_count &row, size_t slot) { interval.write_exact(row, slot); });
    }

    [[gnu::always_inline]] void write_each(OutArray<perf_set_count> &out, int cpu, Since since,
                                           uint32_t flags, auto fill_in) const {
        size_t slot = 0;
        for (const perf_set_count &blank : blanks_) {
            perf_set_count row{.state = blank.state, .flags = blank.flags, .event = blank.event};
            row.cpu = cpu;
            if (row.state == PERF_SET_STATE_NOT_COUNTED) [[likely]] {
                row.flags |= flags;
                fill_in(row, slot++);
            } else if (row.state == tool_state) {
                out.append(tool_row(blank, cpu, since, flags));
                continue;
            }
            out.append(row);
        }
    }

    perf_set_count tool_row(const perf_set_count &blank, int cpu, Since since,
                            uint32_t flags) const;
    // A null `reading` sets the instance's levels to zero.
    void set_levels(Instance &instance, Reading *reading) const;
    void make_blanks();
    void withdraw_own_read();
    void make_room(const std::vector<NewCounters> &fresh);
    void switch_over(const Kernel &kernel, const std::vector<NewCounters> &fresh, bool running,
                     Scratch &scratch);
    void switch_instance(const Kernel &kernel, const Binding &binding, const Counters &counters,
                         bool on) const;

    GroupSpec spec_;
    std::vector<Instance> instances_;
    std::vector<perf_set_count> blanks_;
    std::unique_ptr<OwnRead> own_read_;
    std::optional<Totals> tool_totals_; // by ToolEvent
    const char *shortfall_ = nullptr;
    const char *drops_ = nullptr;
    const char *last_drops_ = nullptr;
    bool samples_ = false;
};

} // namespace perfattach
