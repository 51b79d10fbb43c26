// SPDX-License-Identifier: MIT
#include "meter/intervals.hpp"

namespace perfattach {
namespace {

// Turns a row into its growth since the baseline, which then moves up to it.
void take_interval(Words &words, std::span<__u64> baseline) {
    for (size_t word = 0; word < baseline.size(); word++) {
        words[word] -= std::exchange(baseline[word], words[word]);
    }
}

} // namespace

Intervals::Intervals(const Columns &columns, const CounterTable &table)
    : columns_(columns), table_(table), beginnings_(table.shape.slots),
      counts_(columns.all().size() * table.shape.cpus) {
    cpus_.reserve(table.shape.cpus);
    reserve_deltas(METER_OVERFLOW);
    totals_.reserve(*columns.format(), table.shape.cpus);
}

void Intervals::note_cpus(std::span<const perf_set_cpu> cpus, bool are_named, bool is_running) {
    written_.reset();
    for (const perf_set_cpu &now : cpus) {
        auto known = std::ranges::lower_bound(cpus_, now.cpu, {}, &Cpu::number);
        if (known == cpus_.end() || known->number != now.cpu) {
            known = cpus_.insert(known, {now.cpu, 0, 0});
        }
        const bool has_new_gap = std::exchange(known->gaps, now.gaps) != now.gaps;
        if (is_running && are_named && !now.online) {
            known->gap_epoch = ongoing;
        } else if (known->gap_epoch == ongoing || (is_running && has_new_gap)) {
            known->gap_epoch = ++epoch_;
        }
    }
}

void Intervals::mark_all_cpus_partial() {
    written_.reset();
    for (Cpu &cpu : cpus_) {
        cpu.gap_epoch = ongoing;
    }
}

void Intervals::open(Slot slot, uint64_t epoch, bool is_late) {
    beginnings_[slot].fill({epoch, is_late});
    const size_t words = size_t{table_.shape.cpus} * table_.shape.words;
    if (slot * words < baselines_.size()) {
        std::fill_n(baseline(slot, 0).data(), words, 0);
    }
}

void Intervals::reserve_deltas(Slot highest) {
    const size_t words = (size_t{highest} + 1) * table_.shape.cpus * table_.shape.words;
    baselines_.resize(std::max(baselines_.size(), words));
}

std::span<__u64> Intervals::baseline(Slot slot, int cpu) {
    const size_t row = size_t{slot} * table_.shape.cpus + cpu;
    return {&baselines_[row * table_.shape.words], table_.shape.words};
}

void Intervals::reserve(std::span<const Slot> slots, Query query, Sums &sums) {
    if (query.since == since_delta && !slots.empty()) {
        reserve_deltas(std::ranges::max(slots));
    }
    sums.reserve(*columns_.format(), slots.size() * sums_per_slot(query));
}

// Without cgroups the rows change only at a flush, so most cached reads can repeat the last.
void Intervals::write_totals(Query query, OutArray<perf_set_count> &out) {
    Written now{query.per_cpu, 0};
    for (const Cpu &cpu : cpus_) {
        now.sequences += table_.sequence_of(cpu.number);
    }
    if (query.since == since_delta || written_ != now) {
        written_ = query.since == since_delta ? std::nullopt : std::optional(now);
        add_up(std::to_array<Slot>({METER_TOTALS}), query, totals_);
        OutArray counts(counts_.data(), counts_.size(), sizeof(perf_set_count));
        totals_.write(counts);
    }
    out.append_all({counts_.data(), rows_per_slot(query)});
}

// One CPU at a time, which is the order of the table's memory.
void Intervals::add_up(std::span<const Slot> slots, Query query, Sums &sums) {
    const size_t per_slot = sums_per_slot(query);
    const size_t mixed_word = columns_.mixed_word();
    const CounterTable table = table_; // a copy, which the stores cannot alias
    sums.reset(columns_.format(), slots.size() * per_slot);
    for (size_t index = 0; index < cpus_.size(); index++) {
        const Cpu cpu = cpus_[index];
        size_t sum = query.per_cpu ? index : 0;
        for (const Slot slot : slots) {
            Words words;
            table.copy_row(cpu.number, slot, words);
            if (query.since == since_delta) {
                take_interval(words, baseline(slot, cpu.number));
            }
            const Beginning &beginning = beginnings_[slot][query.since];
            if (beginning.is_late || cpu.gap_epoch > beginning.epoch) [[unlikely]] {
                sums.flag(sum, PERF_SET_COUNT_PARTIAL);
            }
            if (words[mixed_word] != 0 && slot != METER_TOTALS) [[unlikely]] {
                sums.flag(sum, PERF_SET_COUNT_MIXED);
            }
            if (query.per_cpu) {
                sums.set_cpu(sum, cpu.number);
            }
            sums.add(sum, words);
            sum += per_slot;
        }
    }
    for (const Slot slot : query.since == since_delta ? slots : std::span<const Slot>()) {
        beginnings_[slot][since_delta] = {epoch_, false};
    }
}

} // namespace perfattach
