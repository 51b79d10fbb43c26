// SPDX-License-Identifier: MIT
#include "meter/intervals.hpp"

#include "meter/sum.hpp"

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
    : columns_(columns), table_(table), beginnings_(table.shape.slots) {
    cpus_.reserve(table.shape.cpus);
    reserve_deltas(METER_OVERFLOW);
}

void Intervals::note_cpus(std::span<const perf_set_cpu> cpus, bool are_named, bool is_running) {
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

void Intervals::write(Slot slot, Query query, uint32_t flags, OutArray<perf_set_count> &out) {
    Beginning &beginning = beginnings_[slot][query.since];
    const size_t step = query.per_cpu ? 1 : cpus_.size();
    for (size_t first = 0; first < cpus_.size(); first += step) {
        Sum sum(columns_);
        uint32_t sum_flags = flags;
        for (const Cpu &cpu : std::span(cpus_).subspan(first, step)) {
            Words words;
            table_.copy_row(cpu.number, slot, words);
            if (query.since == since_delta) {
                take_interval(words, baseline(slot, cpu.number));
            }
            if (beginning.is_late || cpu.gap_epoch > beginning.epoch) [[unlikely]] {
                sum_flags |= PERF_SET_COUNT_PARTIAL;
            }
            if (words[columns_.mixed_word()] != 0 && slot != METER_TOTALS) [[unlikely]] {
                sum_flags |= PERF_SET_COUNT_MIXED;
            }
            sum.add(words);
        }
        sum.write(query.per_cpu ? cpus_[first].number : -1, sum_flags, out);
    }
    if (query.since == since_delta) {
        beginning = {epoch_, false};
    }
}

} // namespace perfattach
