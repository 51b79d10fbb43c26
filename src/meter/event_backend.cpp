// SPDX-License-Identifier: MIT
// The backend without BPF: an ordinary set for each cgroup, whose counts are copied to the table.
#include "meter/backend.hpp"

#include "base/text.hpp"
#include "meter/idle_time.hpp"

#include <unordered_map>

namespace perfattach {
namespace {

class EventBackend final : public MeterBackend {
public:
    EventBackend(const Kernel &kernel, const Columns &columns, const MeterOptions &options)
        : kernel_(kernel), columns_(columns), options_(options),
          table_{shape_of_table(kernel, columns, options)}, cpus_(table_.shape.cpus),
          slots_(table_.shape.slots), rows_(CounterTable::words_in_rows(table_.shape)),
          totals_(kernel, columns.supported(), without_best_effort(options)),
          counts_(columns.all().size() * table_.shape.cpus), pending_(table_.shape.cpus) {
        table_.state = &state_;
        table_.cpus = cpus_.data();
        table_.slots = slots_.data();
        table_.rows = rows_.data();
        for (Slot slot = table_.shape.slots; slot-- > METER_FIRST_CGROUP;) {
            free_.push_back(slot);
        }
        for (const Column &column : columns.all()) {
            if (!column.unsupported) {
                by_event_.push_back(&column);
            }
        }
    }

    const CounterTable &table() const override { return table_; }

    void start() override {
        if (idle_ && !is_running_) {
            idle_->second.resume();
        }
        try {
            for_each_set([](Set &set, Slot) { set.start(); });
        } catch (...) {
            stop();
            throw;
        }
        is_running_ = true;
    }

    void stop() override {
        for_each_set([](Set &set, Slot) { set.stop(); });
        flush();
        is_running_ = false;
    }

    void flush() override {
        if (is_running_) {
            for_each_set([&](Set &set, Slot slot) { copy_counts(set, slot); });
        }
    }

    std::vector<perf_set_cpu> follow_cpus() override {
        std::vector<perf_set_cpu> cpus = refreshed_cpus(totals_);
        if (const uint64_t gaps = totals_.gaps(); gaps != gaps_) {
            for (auto &[id, watched] : watched_) {
                watched.set.refresh();
            }
            gaps_ = gaps;
        }
        return cpus;
    }

    bool has_new_gaps() override { return totals_.gaps() != gaps_; }

    const char *shortfall() override { return totals_.shortfall(); }

    bool poll_cgroups() override {
        for (auto next = watched_.begin(); next != watched_.end();) {
            const auto entry = next++;
            if (Watched &watched = entry->second; !watched.cgroup.exists()) {
                copy_counts(watched.set, watched.slot);
                table_.mark_removed(watched.slot);
                watched_.erase(entry);
            }
        }
        return true;
    }

    std::optional<Slot> slot_of(uint64_t cgroup_id) const override {
        const auto found = watched_.find(cgroup_id);
        return found == watched_.end() ? std::nullopt : std::optional(found->second.slot);
    }

    std::optional<Slot> place(const Placement &placement) override {
        const Cgroup &cgroup = placement.cgroup;
        if (free_.empty()) {
            return std::nullopt;
        }
        try {
            // The next cgroup scan needs file descriptors too.
            constexpr size_t for_listing = 8;
            const std::vector<Fd> spares = spare_descriptors(for_listing, "open its events");
            Watched &watched = watched_.try_emplace(cgroup.id, *this, cgroup).first->second;
            if (is_running_) {
                watched.set.start();
            }
        } catch (const Error &error) {
            watched_.erase(cgroup.id);
            // Once the meter has started, EMFILE is treated like a full table.
            if (!cgroup.exists() || (placement.is_late && error.code() == EMFILE)) {
                return std::nullopt;
            }
            throw error.within(fmt::format("cannot watch cgroup {} beside {} others without BPF",
                                           quote(cgroup.path), watched_.size()));
        }
        const Slot slot = free_.back();
        free_.pop_back();
        table_.assign_slot(slot, placement);
        if (cgroup.id == root_cgroup_id) {
            idle_.emplace(slot, IdleTime(kernel_, columns_, table_.shape.cpus));
        }
        return slot;
    }

    void release(Slot slot) override {
        table_.free_slot(slot);
        free_.push_back(slot);
    }

private:
    struct Watched {
        Watched(const EventBackend &backend, const Cgroup &which)
            : cgroup(which), slot(backend.free_.back()),
              set(backend.kernel_, backend.columns_.supported(),
                  {.scope = PERF_SET_SCOPE_CGROUP,
                   .cgroup = which.directory,
                   .cpus = backend.options_.set.cpus,
                   .shares_probes = true}) {}

        Cgroup cgroup;
        Slot slot;
        Set set;
    };

    template <typename Action>
    void for_each_set(Action action) {
        action(totals_, METER_TOTALS);
        for (auto &[id, watched] : watched_) {
            action(watched.set, watched.slot);
        }
    }

    // Events that are never multiplexed share the clock's word for their times.
    void copy_counts(Set &set, Slot slot) {
        OutArray out(counts_.data(), counts_.size(), sizeof(perf_set_count));
        set.read<Rows::per_cpu, since_reset>(PERF_SET_ALL_GROUPS, out);
        std::ranges::for_each(
            pending_, [&](Words &words) { std::fill_n(words.begin(), table_.shape.words, 0); });
        for (const perf_set_count &count : std::span(counts_).first(out.size())) {
            const Column &column = *by_event_[count.event];
            Words &words = pending_.at(count.cpu);
            words[column.value] = count.raw;
            words[column.running] = std::max<__u64>(words[column.running], count.running_ns);
            for (const uint32_t time : {column.enabled, columns_.clock_word()}) {
                words[time] = std::max<__u64>(words[time], count.enabled_ns);
            }
        }
        if (idle_ && idle_->first == slot) {
            idle_->second.take_out_of(pending_);
        }
        for (size_t cpu = 0; cpu < pending_.size(); cpu++) {
            table_.store_row(static_cast<int>(cpu), slot, pending_[cpu]);
        }
    }

    const Kernel &kernel_;
    const Columns &columns_;
    const MeterOptions &options_;
    std::vector<const Column *> by_event_; // by event index in the sets
    CounterTable table_;
    meter_state state_{};
    std::vector<meter_cpu> cpus_;
    std::vector<meter_slot> slots_;
    std::vector<__u64> rows_;
    std::vector<Slot> free_;
    Set totals_;
    std::unordered_map<uint64_t, Watched> watched_;
    std::vector<perf_set_count> counts_;
    std::vector<Words> pending_;                    // by CPU
    std::optional<std::pair<Slot, IdleTime>> idle_; // for the root cgroup
    uint64_t gaps_ = 0;
    bool is_running_ = false;
};

} // namespace

std::unique_ptr<MeterBackend> open_event_backend(const Kernel &kernel, const Columns &columns,
                                                 const MeterOptions &options) {
    // A pinned group's times stop when it loses its counters, so its rows would look complete.
    for (const EventGroup &group : columns.supported()) {
        if (group.front().may_multiplex() && group.front().encodings.front().attr.pinned) {
            throw not_honoured(fmt::format("without BPF, a meter cannot tell when the pinned {} "
                                           "loses its counter; leave out the D modifier",
                                           quote(group.front().name)));
        }
    }
    return std::make_unique<EventBackend>(kernel, columns, options);
}

} // namespace perfattach
