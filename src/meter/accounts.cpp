// SPDX-License-Identifier: MIT
#include "meter/accounts.hpp"

#include <perfattach/meter.h>

namespace perfattach {
namespace {

// Turns a row into its growth since the baseline, which then moves up to it.
void take_interval(Words &words, std::span<__u64> baseline) {
    for (size_t word = 0; word < baseline.size(); word++) {
        words[word] -= std::exchange(baseline[word], words[word]);
    }
}

} // namespace

Accounts::Accounts(const Columns &columns, const Ledger &ledger)
    : columns_(columns), ledger_(ledger), beginnings_(ledger.shape.slots) {
    cpus_.reserve(ledger.shape.cpus);
    reserve_deltas(METER_OVERFLOW);
}

void Accounts::note_cpus(std::span<const perf_set_cpu> cpus, bool are_named, bool is_running) {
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

void Accounts::lose_sight_of_cpus() {
    for (Cpu &cpu : cpus_) {
        cpu.gap_epoch = ongoing;
    }
}

void Accounts::open(Slot slot, uint64_t epoch, bool is_late) {
    beginnings_[slot].fill({epoch, is_late});
    const size_t words = size_t{ledger_.shape.cpus} * ledger_.shape.words;
    if (slot * words < baselines_.size()) {
        std::fill_n(baseline(slot, 0).data(), words, 0);
    }
}

void Accounts::reserve_deltas(Slot highest) {
    const size_t words = (size_t{highest} + 1) * ledger_.shape.cpus * ledger_.shape.words;
    baselines_.resize(std::max(baselines_.size(), words));
}

std::span<__u64> Accounts::baseline(Slot slot, int cpu) {
    const size_t row = size_t{slot} * ledger_.shape.cpus + cpu;
    return {&baselines_[row * ledger_.shape.words], ledger_.shape.words};
}

void Accounts::write(Slot slot, Query query, uint32_t flags, OutArray<perf_set_count> &out) {
    if (beginnings_[slot][query.since].is_late) {
        flags |= PERF_SET_COUNT_PARTIAL;
    }
    const size_t step = query.per_cpu ? 1 : cpus_.size();
    const bool is_plain =
        query.since == since_reset && ledger_.shape.words == ledger_.shape.counters;
    for (size_t first = 0; first < cpus_.size(); first += step) {
        const auto cpus = std::span(cpus_).subspan(first, step);
        is_plain ? write_plain_sum(slot, cpus, query.per_cpu, flags, out)
                 : write_sum(slot, cpus, query, flags, out);
    }
    if (query.since == since_delta) {
        beginnings_[slot][since_delta] = {epoch_, false};
    }
}

// What write_sum() gives where no event can be multiplexed and no baseline moves, in half the time.
inline void Accounts::write_plain_sum(Slot slot, std::span<const Cpu> cpus, bool per_cpu,
                                      uint32_t flags, OutArray<perf_set_count> &out) const {
    const size_t width = ledger_.shape.words;
    const auto epoch = beginnings_[slot][since_reset].epoch;
    Words sum;
    ledger_.copy_row(cpus.front().number, slot, sum);
    flags |= cpus.front().gap_epoch > epoch ? PERF_SET_COUNT_PARTIAL : 0;
    for (const Cpu &cpu : cpus.subspan(1)) {
        Words words;
        ledger_.copy_row(cpu.number, slot, words);
        flags |= cpu.gap_epoch > epoch ? PERF_SET_COUNT_PARTIAL : 0;
        for (size_t word = 0; word < width; word++) {
            sum[word] += words[word];
        }
    }
    const int cpu = per_cpu ? cpus.front().number : -1;
    uint32_t event = 0;
    for (const Column &column : columns_.all()) {
        const uint32_t settled = column.description.flags;
        if (column.unsupported) [[unlikely]] {
            out.append({0, 0, 0, 0, PERF_SET_STATE_UNSUPPORTED, settled, event++, cpu});
            continue;
        }
        const uint64_t value = sum[column.value];
        const uint64_t time = sum[column.enabled];
        const uint32_t state = (value | time) ? PERF_SET_STATE_EXACT : PERF_SET_STATE_NOT_COUNTED;
        out.append({value, value, time, time, state, settled | flags, event++, cpu});
    }
}

// CPUs on which nothing was multiplexed are summed word by word, and then need no scaling.
void Accounts::write_sum(Slot slot, std::span<const Cpu> cpus, Query query, uint32_t flags,
                         OutArray<perf_set_count> &out) {
    const std::span<const Column> columns = columns_.all();
    const size_t width = ledger_.shape.words;
    const bool has_timers = width > ledger_.shape.counters;
    const auto is_exact = [&](const Words &words) {
        return !has_timers || std::ranges::all_of(columns, [&](const Column &column) {
            return words[column.running] == words[column.enabled];
        });
    };
    std::array<perf_set_count, PERFATTACH_METER_MAX_EVENTS> scaled;
    bool has_scaled = false;
    Words exact;
    std::fill_n(exact.begin(), width, 0);

    for (const Cpu &cpu : cpus) {
        Words words;
        ledger_.copy_row(cpu.number, slot, words);
        if (query.since == since_delta) {
            take_interval(words, baseline(slot, cpu.number).first(width));
        }
        if (cpu.gap_epoch > beginnings_[slot][query.since].epoch) {
            flags |= PERF_SET_COUNT_PARTIAL;
        }
        if (is_exact(words)) {
            for (size_t word = 0; word < width; word++) {
                exact[word] += words[word];
            }
            continue;
        }
        if (!std::exchange(has_scaled, true)) {
            std::fill_n(scaled.begin(), columns.size(), perf_set_count{});
        }
        for (size_t event = 0; event < columns.size(); event++) {
            const Column &column = columns[event];
            Times(words[column.enabled], words[column.running], 0)
                .add_to(scaled[event], words[column.value]);
        }
    }

    for (size_t event = 0; event < columns.size(); event++) {
        const Column &column = columns[event];
        perf_set_count row{.state = PERF_SET_STATE_UNSUPPORTED};
        if (!column.unsupported) {
            row = has_scaled ? scaled[event] : row;
            const uint64_t time = exact[column.enabled];
            Times(time, time, flags).add_to(row, exact[column.value]);
            settle(row);
        }
        row.flags |= column.description.flags;
        row.event = event;
        row.cpu = query.per_cpu ? cpus.front().number : -1;
        out.append(row);
    }
}

} // namespace perfattach
