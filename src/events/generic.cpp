// SPDX-License-Identifier: MIT
#include "events/generic.hpp"

#include "base/text.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <perfattach/set.h>

#include <algorithm>
#include <array>

namespace perfattach {
namespace {

struct Named {
    uint64_t config;
    std::string_view name;
    std::string_view description;
    std::string_view alias;
    std::string_view unit;
};

constexpr auto hardware = std::to_array<Named>({
    {PERF_COUNT_HW_CPU_CYCLES, "cycles", "CPU cycles", "cpu-cycles"},
    {PERF_COUNT_HW_INSTRUCTIONS, "instructions", "Instructions retired"},
    {PERF_COUNT_HW_CACHE_REFERENCES, "cache-references", "Accesses, usually of the last cache"},
    {PERF_COUNT_HW_CACHE_MISSES, "cache-misses", "Misses, usually of the last cache"},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", "Branches retired", "branch-instructions"},
    {PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", "Mispredicted branches"},
    {PERF_COUNT_HW_BUS_CYCLES, "bus-cycles", "Bus cycles"},
    {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend",
     "Cycles stalled in fetching and decoding", "idle-cycles-frontend"},
    {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "Cycles stalled in execution",
     "idle-cycles-backend"},
    {PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles", "Cycles at the reference frequency"},
});

constexpr auto software = std::to_array<Named>({
    {PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", "Time, by each CPU's clock", "", "ns"},
    {PERF_COUNT_SW_TASK_CLOCK, "task-clock", "Time that the target was on a CPU", "", "ns"},
    {PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "Page faults", "faults"},
    {PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults", "Page faults served from memory"},
    {PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults", "Page faults that waited for I/O"},
    {PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "Context switches", "cs"},
    {PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "Moves to another CPU", "migrations"},
    {PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults", "Unaligned accesses the kernel fixed"},
    {PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults", "Instructions the kernel emulated"},
    {PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches", "Switches to a task of another cgroup"},
    {PERF_COUNT_SW_DUMMY, "dummy", "Counts nothing"},
    {PERF_COUNT_SW_BPF_OUTPUT, "bpf-output", "Carries records that BPF programs write"},
});

constexpr auto preset_table = std::to_array<Preset>({
    {PERF_SET_PRESET_HARDWARE,
     "{cycles,instructions},cache-references,cache-misses,branches,branch-misses,bus-cycles,"
     "stalled-cycles-frontend,stalled-cycles-backend,ref-cycles"},
    {PERF_SET_PRESET_CACHE,
     "L1-dcache-loads,L1-dcache-load-misses,L1-icache-loads,L1-icache-load-misses,LLC-loads,"
     "LLC-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses"},
    {PERF_SET_PRESET_SOFTWARE,
     "{task-clock,context-switches,cpu-migrations,page-faults,minor-faults,major-faults}"},
});

// A cache event's name is cache[-operation][-result]. Each table is in the kernel's order, and
// lists the spellings that perf takes, the usual one first.
constexpr auto caches = std::to_array<std::string_view>({
    "L1-dcache l1-d l1d l1-data",
    "L1-icache l1-i l1i l1-instruction",
    "LLC l2",
    "dTLB d-tlb data-tlb",
    "iTLB i-tlb instruction-tlb",
    "branch branches bpu btb bpc",
    "node",
});
constexpr auto operations = std::to_array<std::string_view>({
    "load loads read",
    "store stores write",
    "prefetch prefetches speculative-read speculative-load",
});
constexpr auto results = std::to_array<std::string_view>({
    "refs reference references ops access accesses",
    "misses miss",
});
constexpr auto cache_descriptions = std::to_array<std::string_view>({
    "level 1 data cache",
    "level 1 instruction cache",
    "last-level cache",
    "data TLB",
    "instruction TLB",
    "branch predictor",
    "local NUMA node's memory",
});

GenericEvent from_table(const Named &named, uint32_t type) {
    return {std::string(named.name), type, named.config, named.alias, {}, named.unit};
}

std::optional<GenericEvent> cache_event(size_t cache, size_t operation, size_t result) {
    const bool only_loads = cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU;
    if ((only_loads && operation != PERF_COUNT_HW_CACHE_OP_READ) ||
        (cache == PERF_COUNT_HW_CACHE_L1I && operation == PERF_COUNT_HW_CACHE_OP_WRITE)) {
        return std::nullopt;
    }
    const std::vector<std::string_view> words = split(operations[operation], ' ');
    const bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;
    return GenericEvent{
        .name = fmt::format("{}-{}{}", cut(caches[cache], ' ').before, words[misses ? 0 : 1],
                            misses ? "-misses" : ""),
        .type = PERF_TYPE_HW_CACHE,
        .config = cache | operation << 8 | result << 16,
        .description = fmt::format("{} {} of the {}", misses ? "Missed" : "All", words[1],
                                   cache_descriptions[cache]),
    };
}

// Removes "spelling-" from the front of the text, and returns its row in the table.
std::optional<size_t> take_spelling(std::string_view &text,
                                    std::span<const std::string_view> table) {
    for (size_t row = 0; row < table.size(); row++) {
        for (const std::string_view spelling : split(table[row], ' ')) {
            if (text.starts_with(lower(spelling) + "-")) {
                text.remove_prefix(spelling.size() + 1);
                return row;
            }
        }
    }
    return std::nullopt;
}

std::optional<GenericEvent> find_cache_event(const std::string &name) {
    const std::string words = name + "-";
    std::string_view rest = words;
    const auto cache = take_spelling(rest, caches);
    if (!cache) {
        return std::nullopt;
    }
    const size_t operation = take_spelling(rest, operations).value_or(PERF_COUNT_HW_CACHE_OP_READ);
    const size_t result = take_spelling(rest, results).value_or(PERF_COUNT_HW_CACHE_RESULT_ACCESS);
    // A cache name alone is not an event: "branch" is more likely a typo for "branches".
    const bool cache_alone = name.find('-') == std::string::npos;
    return rest.empty() && !cache_alone ? cache_event(*cache, operation, result) : std::nullopt;
}

} // namespace

std::vector<GenericEvent> generic_events() {
    std::vector<GenericEvent> events;
    events.reserve(hardware.size() + software.size());
    for (const Named &named : hardware) {
        events.emplace_back(from_table(named, PERF_TYPE_HARDWARE)).description = named.description;
    }
    for (size_t cache = 0; cache < caches.size(); cache++) {
        for (size_t operation = 0; operation < operations.size(); operation++) {
            for (size_t result = 0; result < results.size(); result++) {
                if (auto event = cache_event(cache, operation, result)) {
                    events.push_back(std::move(*event));
                }
            }
        }
    }
    for (const Named &named : software) {
        events.emplace_back(from_table(named, PERF_TYPE_SOFTWARE)).description = named.description;
    }
    return events;
}

std::optional<GenericEvent> find_generic_event(std::string_view name) {
    const auto spelling = [](char letter) {
        return letter == '_'                    ? '-'
               : letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a')
                                                : letter;
    };
    const auto matches = [&](const Named &named) {
        return !name.empty() && (std::ranges::equal(name, named.name, {}, spelling) ||
                                 std::ranges::equal(name, named.alias, {}, spelling));
    };
    if (const auto *named = std::ranges::find_if(software, matches); named != software.end()) {
        return from_table(*named, PERF_TYPE_SOFTWARE);
    }
    if (const auto *named = std::ranges::find_if(hardware, matches); named != hardware.end()) {
        return from_table(*named, PERF_TYPE_HARDWARE);
    }
    std::string wanted(name);
    std::ranges::transform(wanted, wanted.begin(), spelling);
    return find_cache_event(wanted);
}

std::optional<GenericEvent> find_generic_event(uint32_t type, uint64_t config) {
    if (type == PERF_TYPE_HW_CACHE) {
        const uint64_t cache = config & 0xff;
        const uint64_t operation = config >> 8 & 0xff;
        const uint64_t result = config >> 16;
        const bool known =
            cache < caches.size() && operation < operations.size() && result < results.size();
        return known ? cache_event(cache, operation, result) : std::nullopt;
    }
    if (type != PERF_TYPE_HARDWARE && type != PERF_TYPE_SOFTWARE) {
        return std::nullopt;
    }
    const auto table = type == PERF_TYPE_HARDWARE ? std::span<const Named>(hardware) : software;
    const auto named = std::ranges::find(table, config, &Named::config);
    return named == table.end() ? std::nullopt : std::optional(from_table(*named, type));
}

// The pairs are those of the kernel's PMUv3 driver.
std::string_view arm_name_of(std::string_view generic) {
    using Pair = std::pair<std::string_view, std::string_view>;
    constexpr auto names = std::to_array<Pair>({
        {"cycles", "cpu_cycles"},
        {"instructions", "inst_retired"},
        {"cache-references", "l1d_cache"},
        {"cache-misses", "l1d_cache_refill"},
        {"branches", "br_retired"},
        {"branch-misses", "br_mis_pred"},
        {"bus-cycles", "bus_cycles"},
        {"stalled-cycles-frontend", "stall_frontend"},
        {"stalled-cycles-backend", "stall_backend"},
        {"L1-dcache-loads", "l1d_cache"},
        {"L1-dcache-load-misses", "l1d_cache_refill"},
        {"L1-icache-loads", "l1i_cache"},
        {"L1-icache-load-misses", "l1i_cache_refill"},
        {"LLC-loads", "ll_cache_rd"},
        {"LLC-load-misses", "ll_cache_miss_rd"},
        {"dTLB-loads", "l1d_tlb"},
        {"dTLB-load-misses", "l1d_tlb_refill"},
        {"iTLB-loads", "l1i_tlb"},
        {"iTLB-load-misses", "l1i_tlb_refill"},
        {"branch-loads", "br_pred"},
        {"branch-load-misses", "br_mis_pred"},
    });
    const auto *found = std::ranges::find(names, generic, &Pair::first);
    return found == names.end() ? "" : found->second;
}

std::span<const Preset> presets() {
    return preset_table;
}

} // namespace perfattach
