// SPDX-License-Identifier: MIT
#include "metrics/builtin.hpp"

#include "base/text.hpp"
#include "metrics/topdown.hpp"

#include <algorithm>

namespace perfattach {
namespace {

struct Builtin {
    std::string_view name;
    std::string_view unit;
    std::string_view description;
    std::string_view formula;
    std::string TopdownFormulas::*topdown = nullptr;
    std::string_view alias;
};

constexpr std::string_view all_of_topdown = "topdown";

constexpr auto builtins = std::to_array<Builtin>({
    {"ipc", "", "Instructions per cycle", "instructions / cycles"},
    {"branch-miss-rate", "%", "Branches that were mispredicted", "100 * branch-misses / branches"},
    {"cache-miss-rate", "%", "Cache references that missed, usually of the last level",
     "100 * cache-misses / cache-references"},
    {"branch-mpki", "", "Mispredicted branches per thousand instructions",
     "1000 * branch-misses / instructions"},
    {"cache-mpki", "", "Cache misses per thousand instructions",
     "1000 * cache-misses / instructions", nullptr, "mpki"},
    {"l1d-mpki", "", "Loads that missed the L1 data cache, per thousand instructions",
     "1000 * L1-dcache-load-misses / instructions"},
    {"llc-mpki", "", "Loads that missed the last-level cache, per thousand instructions",
     "1000 * LLC-load-misses / instructions"},
    {"ghz", "GHz", "Cycles per nanosecond of CPU time", "cycles / task-clock"},
    {"cpus-utilised", "", "CPU time per elapsed time", "task-clock / 1e9 / duration_time", nullptr,
     "cpus-utilized"},
    {"topdown-retiring", "%", "Pipeline slots that did useful work", "",
     &TopdownFormulas::retiring},
    {"topdown-bad-speculation", "%", "Slots whose work was thrown away", "",
     &TopdownFormulas::bad_speculation},
    {"topdown-frontend-bound", "%", "Slots that waited for instructions to be fetched or decoded",
     "", &TopdownFormulas::frontend},
    {"topdown-backend-bound", "%", "Slots that waited for memory or an execution unit", "",
     &TopdownFormulas::backend},
});

} // namespace

std::vector<MetricDefinition> builtin_metrics(const Kernel &kernel, std::string_view name) {
    std::string wanted = lower(name);
    std::ranges::replace(wanted, '_', '-');
    std::vector<MetricDefinition> found;
    for (const Builtin &builtin : builtins) {
        if (wanted != builtin.name && (wanted.empty() || wanted != builtin.alias) &&
            (wanted != all_of_topdown || !builtin.topdown)) {
            continue;
        }
        MetricDefinition &metric = found.emplace_back(
            MetricDefinition{std::string(builtin.name), std::string(builtin.unit),
                             std::string(builtin.description), std::string(builtin.formula)});
        try {
            if (builtin.topdown) {
                metric.formula = "100 * (" + topdown_formulas(kernel).*builtin.topdown + ")";
            }
        } catch (const Error &error) {
            if (error.is_shortage()) {
                throw;
            }
            metric.unsupported = error;
        }
    }
    return found;
}

std::vector<CatalogEntry> builtin_metric_names() {
    std::vector<CatalogEntry> entries;
    for (const Builtin &builtin : builtins) {
        if (builtin.topdown == &TopdownFormulas::retiring) {
            entries.push_back({PERFATTACH_EVENT_METRIC, std::string(all_of_topdown),
                               "The four metrics that say where the pipeline's slots go", "", "%"});
        }
        entries.push_back({PERFATTACH_EVENT_METRIC, std::string(builtin.name),
                           std::string(builtin.description), std::string(builtin.alias),
                           std::string(builtin.unit)});
    }
    return entries;
}

} // namespace perfattach
