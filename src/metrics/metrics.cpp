// SPDX-License-Identifier: MIT
#include "metrics/metrics.hpp"

#include "base/count_sum.hpp"
#include "base/text.hpp"

#include <perfattach/set.h>

#include <algorithm>
#include <cmath>

namespace perfattach {
namespace {

void check_name(std::string_view name) {
    constexpr size_t longest = 64;
    const std::string letters = lower(name);
    if (name.empty() || name.size() > longest ||
        letters.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos) {
        throw syntax_error("a formula needs a name before its '=': 1 to {} letters, digits, '_', "
                           "'-' or '.'",
                           longest);
    }
}

perfattach_metric_value value_of(const Metrics::Metric &metric,
                                 std::span<const perf_set_count> sums,
                                 std::span<const double> scales, double seconds) {
    perfattach_metric_value result{NAN, PERF_SET_STATE_EXACT, 0, 0, -1};
    std::vector<double> values;
    std::optional<uint32_t> lack;
    for (const uint32_t event : metric.inputs) {
        const perf_set_count &count = sums[event];
        // Time in place of cycles would make a plausible number that means something else.
        const bool is_unsupported = count.state == PERF_SET_STATE_UNSUPPORTED ||
                                    (count.flags & PERF_SET_COUNT_SUBSTITUTED) != 0;
        if (is_unsupported ? lack != PERF_SET_STATE_UNSUPPORTED : !has_value(count) && !lack) {
            lack = is_unsupported ? PERF_SET_STATE_UNSUPPORTED : PERF_SET_STATE_NOT_COUNTED;
            result.event = static_cast<int32_t>(event);
        } else if (result.event < 0 &&
                   (count.flags & (PERF_SET_COUNT_PARTIAL | PERF_SET_COUNT_MIXED))) {
            result.event = static_cast<int32_t>(event);
        }
        result.state = std::max(result.state, count.state);
        result.flags |= count.flags;
        values.push_back(static_cast<double>(count.value) * scales[event]);
    }
    if (metric.unsupported) {
        lack = PERF_SET_STATE_UNSUPPORTED;
    }
    const bool can_evaluate = !lack && (seconds > 0 || !metric.parsed.needs_duration());
    if (const auto value = can_evaluate ? metric.parsed.evaluate(values, seconds) : std::nullopt) {
        result.value = *value;
    } else {
        result.state = lack.value_or(PERF_SET_STATE_NOT_COUNTED);
    }
    return result;
}

} // namespace

Metrics::Metrics(const Kernel &kernel, std::string_view list) {
    if (list.size() > PERF_SET_MAX_EVENTS_LENGTH) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "the list of metrics is longer than the limit of {} bytes",
                    PERF_SET_MAX_EVENTS_LENGTH);
    }
    for (const std::string_view item : split_formulas(list)) {
        try {
            if (!item.empty()) {
                add(kernel, item);
            }
        } catch (const Error &error) {
            throw error.within("metric " + quote(item));
        }
    }
    if (metrics_.empty()) {
        throw syntax_error(
            "the list of metrics is empty; 'perfattach list metric' shows the names");
    }
    make_groups(kernel);
    // Every formula has an event.
    if (const std::optional<Error> &why = metrics_.front().unsupported; why && scales_.empty()) {
        throw why->within("cannot compute " + quote(metrics_.front().name));
    }
}

void Metrics::add(const Kernel &kernel, std::string_view item) {
    if (const auto [name, formula, is_own] = cut(item, '='); is_own) {
        check_name(trim(name));
        add(kernel, {.name = std::string(trim(name)), .formula = std::string(trim(formula))}, "");
        return;
    }
    const Halves written = cut(item, ':');
    std::vector<MetricDefinition> found = builtin_metrics(kernel, trim(written.before));
    if (found.empty()) {
        std::vector<std::string> names;
        std::ranges::transform(builtin_metric_names(), std::back_inserter(names),
                               &CatalogEntry::name);
        const std::string hint = suggest(written.before, names);
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "no metric has this name{}",
                    !hint.empty() ? hint
                                  : "; 'perfattach list metric' shows the names, and NAME=FORMULA "
                                    "makes one");
    }
    const std::string_view modifiers = trim(written.after);
    if (modifiers.find_first_not_of("ukhGHI") != std::string_view::npos) {
        throw syntax_error("a metric takes only the modifiers u, k, h, G, H and I");
    }
    for (MetricDefinition &definition : found) {
        definition.name += modifiers.empty() ? "" : fmt::format(":{}", modifiers);
        add(kernel, std::move(definition), modifiers);
    }
}

void Metrics::add(const Kernel &kernel, MetricDefinition definition, std::string_view modifiers) {
    if (const auto same = std::ranges::find(metrics_, definition.name, &Metric::name);
        same != metrics_.end()) {
        if (same->formula != definition.formula) {
            throw syntax_error("an earlier one has the same name");
        }
        return;
    }
    if (metrics_.size() == PERFATTACH_METRICS_MAX) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "there are more metrics than the limit of {}",
                    PERFATTACH_METRICS_MAX);
    }
    Metric metric{std::move(definition), {}, std::string(modifiers)};
    if (!metric.unsupported) {
        metric.parsed = Formula(metric.formula, [&](std::string_view name) {
            return metric.is_builtin() ? std::nullopt : formula_called(kernel, name);
        });
        if (metric.parsed.events().empty()) {
            throw syntax_error("it names no event");
        }
    }
    metrics_.push_back(std::move(metric));
}

std::optional<Formula> Metrics::formula_called(const Kernel &kernel, std::string_view name) const {
    const auto earlier = std::ranges::find(metrics_, name, &Metric::name);
    if (earlier != metrics_.end() && !earlier->is_builtin()) {
        return earlier->parsed;
    }
    const std::vector<MetricDefinition> found = builtin_metrics(kernel, name);
    if (found.size() != 1) {
        return std::nullopt;
    }
    if (const std::optional<Error> &why = found.front().unsupported) {
        throw Error(*why);
    }
    return Formula(found.front().formula, [](std::string_view) { return std::nullopt; });
}

std::vector<perfattach_metric_value> Metrics::compute(std::span<const perf_set_count> rows,
                                                      uint64_t elapsed_ns) const {
    std::vector<perf_set_count> sums(event_count());
    for (const perf_set_count &row : rows) {
        if (row.event < sums.size()) {
            add_count(sums[row.event], row);
        }
    }
    std::vector<perfattach_metric_value> values;
    values.reserve(metrics_.size());
    for (const Metric &metric : metrics_) {
        values.push_back(value_of(metric, sums, scales_, static_cast<double>(elapsed_ns) / 1e9));
        values.back().metric = values.size() - 1;
    }
    return values;
}

std::vector<CatalogEntry> list_metrics(const Kernel &kernel) {
    std::vector<CatalogEntry> entries = builtin_metric_names();
    for (CatalogEntry &entry : entries) {
        try {
            entry.reason = try_counting(kernel, Metrics(kernel, entry.name).event_string());
        } catch (const Error &error) {
            if (error.is_shortage()) {
                throw;
            }
            entry.reason = error.reason();
        }
    }
    return entries;
}

} // namespace perfattach
