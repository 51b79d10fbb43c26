// SPDX-License-Identifier: MIT
// These fields are a stable interface: add new ones, but do not change existing ones.
#include "cli/common/json.hpp"
#include "cli/stat/cgroup_meter.hpp"

#include <array>
#include <cmath>

namespace perfattach::cli {
namespace {

std::string state_name(uint32_t state) {
    switch (state) {
    case PERF_SET_STATE_EXACT:
        return "exact";
    case PERF_SET_STATE_SCALED:
        return "scaled";
    case PERF_SET_STATE_UNSUPPORTED:
        return "unsupported";
    default:
        return "not_counted";
    }
}

std::vector<std::string> flag_names(uint32_t flags) {
    constexpr std::array<std::pair<uint32_t, const char *>, 9> known{{
        {PERF_SET_COUNT_USER_ONLY, "user_only"},
        {PERF_SET_COUNT_PARTIAL, "partial"},
        {PERF_SET_COUNT_SUBSTITUTED, "substituted"},
        {PERF_SET_COUNT_ENDED, "ended"},
        {PERF_SET_COUNT_CUT_OFF, "cut_off"},
        {PERF_SET_COUNT_STARVED, "starved"},
        {PERF_SET_COUNT_MIXED, "mixed"},
        {PERF_SET_COUNT_LEVEL, "level"},
        {PERF_SET_COUNT_PER_CORE, "per_core"},
    }};
    std::vector<std::string> names;
    for (const auto &[bit, name] : known) {
        if ((flags & bit) != 0) {
            names.emplace_back(name);
        }
    }
    return names;
}

JsonValue number_if(bool present, uint64_t number) {
    return present ? JsonValue(number) : JsonValue(nullptr);
}

JsonValue text_if_any(const std::string &text) {
    return text.empty() ? JsonValue(nullptr) : JsonValue(text);
}

} // namespace

std::string stat_json(std::span<const StatRow> rows, std::chrono::duration<double> time,
                      const StatOptions &options, const CgroupReading *cgroup) {
    std::string text;
    for (const StatRow &row : rows) {
        const perf_set_count &count = row.count;
        JsonFields fields;
        if (options.interval) {
            fields.emplace_back("time", std::round(time.count() * 1e6) / 1e6);
        }
        if (cgroup) {
            fields.emplace_back("cgroup", text_if_any(cgroup->path));
            fields.emplace_back("container_id", text_if_any(cgroup->container_id));
        }
        if (options.per_cpu) {
            fields.emplace_back("cpu", number_if(count.cpu >= 0, count.cpu));
        }
        fields.insert(fields.end(), {{"event", row.event->name},
                                     {"value", number_if(row.has_value(), count.value)},
                                     {"unit", row.event->unit},
                                     {"scale", row.event->scale},
                                     {"raw", count.raw},
                                     {"enabled_ns", count.enabled_ns},
                                     {"running_ns", count.running_ns},
                                     {"state", state_name(count.state)},
                                     {"flags", flag_names(count.flags)}});
        if (row.reason != PERFATTACH_REASON_NONE) {
            fields.emplace_back("reason", perfattach_reason_name(row.reason));
            fields.emplace_back("message", row.message);
        }
        text += json_line(fields);
    }
    return text;
}

} // namespace perfattach::cli
