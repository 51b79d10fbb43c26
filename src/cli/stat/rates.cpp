// SPDX-License-Identifier: MIT
// The figure beside each count.
#include "cli/common/text.hpp"
#include "cli/stat/rows.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <optional>

namespace perfattach::cli {
namespace {

// An event as a multiple of another of the same type.
struct Ratio {
    uint32_t config;
    uint32_t base;
    double factor;
    const char *label;
};

// On a hybrid machine, the upper half of a generic event's config names a PMU.
uint32_t generic_config(const perf_set_event &event) {
    return static_cast<uint32_t>(event.config);
}

std::optional<Ratio> ratio_for(const perf_set_event &event) {
    constexpr std::array<Ratio, 5> hardware{{
        {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "instructions per cycle"},
        {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of branches"},
        {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of references"},
        {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
        {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
    }};
    constexpr uint32_t miss = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
    const uint32_t config = generic_config(event);
    if (event.type == PERF_TYPE_HW_CACHE && (config & miss) != 0) {
        return Ratio{config, config & ~miss, 100, "% of accesses"};
    }
    for (const Ratio &ratio : hardware) {
        if (event.type == PERF_TYPE_HARDWARE && ratio.config == config) {
            return ratio;
        }
    }
    return std::nullopt;
}

// The row to divide by: on the same CPU and in the same modes, and in the same group if possible.
const StatRow *find_base(const StatRow &row, uint32_t config, const StatReading &reading,
                         std::span<const perf_set_event> events) {
    const auto modes = [](const perf_set_event &event) {
        std::string letters(modifiers_of(event));
        std::erase_if(letters, [](char c) { return c == 'D' || c == 'e' || c == 'p'; });
        std::ranges::sort(letters);
        return letters;
    };
    const auto place = [](const StatRow &r) { return place_of(r.count); };
    const StatRow *base = nullptr;
    for (uint32_t index = 0; index < events.size(); ++index) {
        const perf_set_event &event = events[index];
        if (event.type != row.event->type || generic_config(event) != config ||
            modes(event) != modes(*row.event)) {
            continue;
        }
        const std::pair wanted(index, row.count.cpu);
        const std::span found(std::ranges::lower_bound(reading.rows, wanted, {}, place),
                              std::ranges::upper_bound(reading.rows, wanted, {}, place));
        if (!found.empty() && found.front().has_value() && found.front().count.value > 0 &&
            (base == nullptr || event.group == row.event->group)) {
            base = &found.front();
        }
    }
    return base;
}

Rate per_second(double rate, std::string_view unit) {
    if (!unit.empty()) {
        return {with_commas(rate, 2), fmt::format("{}/s", unit)};
    }
    constexpr std::array prefixes{"", "K", "M", "G", "T"};
    size_t step = 0;
    for (; rate >= 999.995 && step + 1 < prefixes.size(); ++step) {
        rate /= 1000;
    }
    return {with_commas(rate, 2), fmt::format("{}/s", prefixes[step])};
}

} // namespace

Rate rate_of(const StatRow &row, const StatReading &reading,
             std::span<const perf_set_event> events) {
    const perf_set_event &event = *row.event;
    const double seconds = reading.length.count();
    // A count that was cut off covers an unknown part of the time, and a level does not accumulate.
    if (!row.has_value() || seconds <= 0 ||
        (row.count.flags & (PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_LEVEL)) != 0) {
        return {};
    }
    if (event.type == PERF_TYPE_SOFTWARE &&
        (event.config == PERF_COUNT_SW_CPU_CLOCK || event.config == PERF_COUNT_SW_TASK_CLOCK)) {
        return {with_commas(row.quantity() / 1e9 / seconds, 2), "CPUs utilised"};
    }
    if (event.type == PERF_TYPE_HARDWARE && generic_config(event) == PERF_COUNT_HW_CPU_CYCLES &&
        row.count.enabled_ns > 0) {
        return {with_commas(row.quantity() / static_cast<double>(row.count.enabled_ns), 2), "GHz"};
    }
    if (const auto ratio = ratio_for(event)) {
        if (const StatRow *base = find_base(row, ratio->base, reading, events)) {
            return {with_commas(ratio->factor * row.quantity() / base->quantity(), 2),
                    ratio->label};
        }
    }
    // The tool events are times, which are read beside the elapsed time as they are.
    return std::string_view(event.unit) == "ns" ? Rate()
                                                : per_second(row.quantity() / seconds, event.unit);
}

} // namespace perfattach::cli
