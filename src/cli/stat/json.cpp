// SPDX-License-Identifier: MIT
// These fields are a stable interface: add new ones, but do not change existing ones.
#include "cli/stat/json.hpp"

#include "cli/common/json.hpp"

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

JsonValue id_if_any(int32_t id) {
    return number_if(id >= 0, id);
}

JsonValue real_if_any(std::optional<double> number) {
    return number ? JsonValue(*number) : JsonValue(nullptr);
}

void add_place_fields(JsonFields &fields, RowsPer rows_per, const Place &place, uint64_t cpus) {
    switch (rows_per) {
    case RowsPer::target:
        break;
    case RowsPer::cpu:
        fields.emplace_back("cpu", id_if_any(place.cpu));
        break;
    case RowsPer::core:
        fields.insert(fields.end(), {{"socket", id_if_any(place.socket)},
                                     {"die", id_if_any(place.die)},
                                     {"core", id_if_any(place.core)},
                                     {"cpus", cpus}});
        break;
    case RowsPer::socket:
        fields.insert(fields.end(), {{"socket", id_if_any(place.socket)}, {"cpus", cpus}});
        break;
    case RowsPer::thread:
        fields.insert(
            fields.end(),
            {{"pid", id_if_any(place.pid)}, {"tid", id_if_any(place.tid)}, {"comm", place.comm}});
        break;
    }
}

void add_repeat_fields(JsonFields &fields, const std::optional<RunningMean> &repeated) {
    if (repeated) {
        fields.insert(fields.end(), {{"runs", uint64_t{repeated->runs()}},
                                     {"stddev", real_if_any(repeated->stddev())},
                                     {"spread", real_if_any(repeated->spread())}});
    }
}

void add_count_fields(JsonFields &fields, const StatRow &row) {
    const perf_set_count &count = row.count;
    const bool is_mean = row.repeated && row.has_value();
    fields.insert(fields.end(),
                  {{"event", row.event->name},
                   {"value", is_mean ? row.value() : number_if(row.has_value(), count.value)},
                   {"unit", row.event->unit},
                   {"scale", row.event->scale},
                   {"raw", count.raw},
                   {"enabled_ns", count.enabled_ns},
                   {"running_ns", count.running_ns},
                   {"state", state_name(count.state)},
                   {"flags", flag_names(count.flags)}});
    add_repeat_fields(fields, row.repeated);
    if (row.reason != PERFATTACH_REASON_NONE) {
        fields.emplace_back("reason", perfattach_reason_name(row.reason));
        fields.emplace_back("message", row.message);
    }
}

void add_metric_fields(JsonFields &fields, const MetricRow &row) {
    fields.insert(fields.end(), {{"metric", row.metric->name},
                                 {"value", row.has_value() ? row.result.value : JsonValue(nullptr)},
                                 {"unit", row.metric->unit},
                                 {"state", state_name(row.result.state)},
                                 {"flags", flag_names(row.result.flags)}});
    add_repeat_fields(fields, row.repeated);
    if (!row.reason.empty()) {
        fields.insert(fields.end(), {{"reason", row.reason}, {"message", row.message}});
    }
}

} // namespace

std::string stat_json(const StatReading &reading, const StatOptions &options,
                      const CgroupReading *cgroup) {
    JsonFields shared;
    if (options.interval) {
        shared.emplace_back("time", std::round(reading.time.count() * 1e6) / 1e6);
    }
    if (cgroup) {
        shared.emplace_back("cgroup", text_if_any(cgroup->path));
        shared.emplace_back("container_id", text_if_any(cgroup->container_id));
    }
    std::string text;
    for (const auto &[at, row] : rows_in_order(reading.places, options)) {
        JsonFields fields = shared;
        add_place_fields(fields, options.rows_per, at->place, row->cpus);
        add_count_fields(fields, *row);
        text += json_line(fields);
    }
    for (const PlaceReading &at : reading.places) {
        for (const MetricRow &row : at.metrics) {
            JsonFields fields = shared;
            add_place_fields(fields, options.rows_per, at.place, at.cpus());
            add_metric_fields(fields, row);
            text += json_line(fields);
        }
    }
    return text;
}

} // namespace perfattach::cli
