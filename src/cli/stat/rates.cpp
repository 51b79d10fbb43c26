// SPDX-License-Identifier: MIT
#include "cli/stat/rates.hpp"

#include "cli/common/text.hpp"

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
    const char *perf_label;
};

// On a hybrid machine, the upper half of a generic event's config names a PMU.
uint32_t generic_config(const perf_set_event &event) {
    return static_cast<uint32_t>(event.config);
}

std::optional<Ratio> ratio_for(const perf_set_event &event) {
    constexpr std::array<Ratio, 5> hardware{{
        {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "instructions per cycle",
         "insn per cycle"},
        {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of branches",
         "of all branches"},
        {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of references",
         "of all cache refs"},
        {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles",
         "frontend cycles idle"},
        {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles",
         "backend cycles idle"},
    }};
    constexpr uint32_t miss = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
    const uint32_t config = generic_config(event);
    if (event.type == PERF_TYPE_HW_CACHE && (config & miss) != 0) {
        // In the order of perf_hw_cache_id. perf has no ratio for the later ones.
        constexpr std::array caches{"of all L1-dcache accesses", "of all L1-icache accesses",
                                    "of all LL-cache accesses", "of all dTLB cache accesses",
                                    "of all iTLB cache accesses"};
        const uint32_t cache = config & 0xff;
        return Ratio{config, config & ~miss, 100, "% of accesses",
                     cache < caches.size() ? caches[cache] : "of all accesses"};
    }
    for (const Ratio &ratio : hardware) {
        if (event.type == PERF_TYPE_HARDWARE && ratio.config == config) {
            return ratio;
        }
    }
    return std::nullopt;
}

// The row to divide by: in the same modes, and in the same group if possible.
const StatRow *find_base(const StatRow &row, uint32_t config, const PlaceReading &place) {
    const auto modes = [](const perf_set_event &event) {
        std::string letters(modifiers_of(event.name));
        std::erase_if(letters, [](char c) { return c == 'D' || c == 'e' || c == 'p'; });
        std::ranges::sort(letters);
        return letters;
    };
    const StatRow *base = nullptr;
    for (const StatRow &other : place.rows) {
        const perf_set_event &event = *other.event;
        if (event.type == row.event->type && generic_config(event) == config &&
            modes(event) == modes(*row.event) && other.has_value() && other.value() > 0 &&
            (base == nullptr || event.group == row.event->group)) {
            base = &other;
        }
    }
    return base;
}

// Divides `rate` by thousands, and returns the prefix that makes up for it.
const char *take_si_prefix(double &rate) {
    constexpr std::array prefixes{"", "K", "M", "G", "T"};
    size_t step = 0;
    for (; rate >= 999.995 && step + 1 < prefixes.size(); ++step) {
        rate /= 1000;
    }
    return prefixes[step];
}

// A count that was cut off covers an unknown part of the time, and a level does not accumulate.
bool has_rate(const StatRow &row, double seconds) {
    return row.has_value() && seconds > 0 &&
           (row.count.flags & (PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_LEVEL)) == 0;
}

std::optional<double> gigahertz_of(const StatRow &row) {
    if (row.event->type != PERF_TYPE_HARDWARE ||
        generic_config(*row.event) != PERF_COUNT_HW_CPU_CYCLES || row.count.enabled_ns == 0) {
        return std::nullopt;
    }
    return row.quantity() / static_cast<double>(row.count.enabled_ns);
}

} // namespace

Rate rate_of(const StatRow &row, const PlaceReading &place, double seconds) {
    if (!has_rate(row, seconds)) {
        return {};
    }
    if (is_cpu_time(*row.event)) {
        return {with_commas(row.quantity() / 1e9 / seconds, 2), "CPUs utilised"};
    }
    if (const auto gigahertz = gigahertz_of(row)) {
        return {with_commas(*gigahertz, 2), "GHz"};
    }
    if (const auto ratio = ratio_for(*row.event)) {
        if (const StatRow *base = find_base(row, ratio->base, place)) {
            return {with_commas(ratio->factor * row.quantity() / base->quantity(), 2),
                    ratio->label};
        }
    }
    // The tool events are times, which are read beside the elapsed time as they are.
    const std::string_view unit = row.event->unit;
    if (unit == "ns") {
        return {};
    }
    double rate = row.quantity() / seconds;
    const std::string_view prefix = unit.empty() ? take_si_prefix(rate) : unit;
    return {with_commas(rate, 2), fmt::format("{}/s", prefix)};
}

Rate perf_rate_of(const StatRow &row, const PlaceReading &place, double seconds) {
    if (!has_rate(row, seconds)) {
        return {};
    }
    if (is_cpu_time(*row.event)) {
        return {fmt::format("{:.3f}", row.quantity() / 1e9 / seconds), "CPUs utilized"};
    }
    if (const auto gigahertz = gigahertz_of(row)) {
        return {fmt::format("{:.3f}", *gigahertz), "GHz"};
    }
    if (const auto ratio = ratio_for(*row.event)) {
        if (const StatRow *base = find_base(row, ratio->base, place)) {
            return {fmt::format("{:.2f}", ratio->factor * row.quantity() / base->quantity()),
                    ratio->perf_label};
        }
    }
    const auto clock = std::ranges::find_if(place.rows, [](const StatRow &other) {
        return is_cpu_time(*other.event) && other.has_value() && other.value() > 0;
    });
    if (clock == place.rows.end()) {
        return {};
    }
    double rate = row.quantity() / (clock->quantity() / 1e9);
    const char *prefix = take_si_prefix(rate);
    return {fmt::format("{:.3f}", rate), fmt::format("{}/sec", prefix)};
}

} // namespace perfattach::cli
