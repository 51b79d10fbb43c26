// SPDX-License-Identifier: MIT
#include "metrics/metrics.hpp"
#include "abi/arguments.hpp"
#include "abi/guard.hpp"

using namespace perfattach;

struct perfattach_metrics : Metrics {
    using Metrics::Metrics;
};

namespace {

// A caller's rows may be longer than ours.
std::vector<perf_set_count> copy_counts(const perf_set_count *theirs, size_t count, size_t size) {
    if (size < sizeof(perf_set_count) || size > largest_struct) {
        refuse_size("count_size", size, sizeof(perf_set_count));
    }
    if (count > 0) {
        require(theirs, "counts");
    }
    std::vector<perf_set_count> counts(count);
    for (size_t i = 0; i < count; i++) {
        std::memcpy(&counts[i], reinterpret_cast<const std::byte *>(theirs) + (i * size),
                    sizeof(perf_set_count));
    }
    return counts;
}

} // namespace

int perfattach_metrics_open(const char *list, perfattach_metrics **metrics,
                            perfattach_error *error) {
    return guard(error, [&] {
        require(metrics, "metrics") = nullptr;
        const size_t length = strnlen(&require(list, "list"), PERF_SET_MAX_EVENTS_LENGTH + 1);
        *metrics = new perfattach_metrics(supported_kernel(), {list, length});
        return (*metrics)->list().size();
    });
}

int perfattach_metrics_get_info(const perfattach_metrics *metrics, perfattach_metrics_info *info,
                                size_t info_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        out.append({require(metrics, "metrics").event_string().c_str(),
                    static_cast<uint32_t>(metrics->event_count()),
                    static_cast<uint32_t>(metrics->list().size())});
    });
}

int perfattach_metrics_get_list(const perfattach_metrics *metrics, perfattach_metric *list,
                                size_t capacity, size_t metric_size, perfattach_error *error) {
    return guard(error, [&] {
        const auto &all = require(metrics, "metrics").list();
        auto out = room_for(all.size(), "list", list, capacity, metric_size);
        for (const Metrics::Metric &metric : all) {
            out.append({metric.name.c_str(), metric.unit.c_str(), metric.description.c_str(),
                        metric.formula.c_str(),
                        metric.unsupported ? metric.unsupported->what() : ""});
        }
        return out.size();
    });
}

int perfattach_metrics_compute(const perfattach_metrics *metrics, const perf_set_count *counts,
                               size_t count, size_t count_size, uint64_t elapsed_ns,
                               perfattach_metric_value *values, size_t capacity, size_t value_size,
                               perfattach_error *error) {
    return guard(error, [&] {
        // An element must be large enough for the value's state and flags.
        auto out = out_array("values", values, capacity, value_size,
                             offsetof(perfattach_metric_value, metric));
        out.require(require(metrics, "metrics").list().size());
        out.append_all(metrics->compute(copy_counts(counts, count, count_size), elapsed_ns));
        return out.size();
    });
}

void perfattach_metrics_close(perfattach_metrics *metrics) {
    delete metrics;
}
