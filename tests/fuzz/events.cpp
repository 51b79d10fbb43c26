// SPDX-License-Identifier: MIT
// What callers type, and what sysfs says of a PMU. Bad input must be an Error, and nothing else.
#include "base/text.hpp"
#include "events/parser.hpp"
#include "events/terms.hpp"
#include "metrics/metrics.hpp"
#include "target.hpp"

#include <perfattach/set.h>

#include <algorithm>
#include <bit>
#include <cmath>

using namespace perfattach;
using namespace fuzz;

namespace {

std::string write_pmu(std::string_view file, std::string_view content) {
    return write_fixture(fmt::format("bus/event_source/devices/{}", file), content);
}

const Kernel &described_machine() {
    static const Kernel kernel = [] {
        write_pmu("cpu/type", "4");
        write_pmu("cpu/format/event", "config:0-7,32-35");
        write_pmu("cpu/format/umask", "config:8-15");
        write_pmu("cpu/events/loads", "event=0xcd,umask=?");
        write_pmu("uncore_imc_0/type", "20");
        write_pmu("uncore_imc_0/cpumask", "0");
        write_pmu("uncore_imc_0/format/event", "config:0-7");
        write_pmu("uncore_imc_0/events/reads", "event=4");
        write_pmu("kprobe/type", "6");
        write_pmu("kprobe/format/retprobe", "config:0");
        write_pmu("uprobe/type", "7");
        write_pmu("uprobe/format/retprobe", "config:0");
        write_fixture("kernel/tracing/events/sched/sched_switch/id", "300");
        const std::string root = write_fixture("devices/system/cpu/online", "0-3");
        return Kernel(root, root);
    }();
    return kernel;
}

void parse_or_refuse(std::string_view text) {
    size_t count = 0;
    try {
        for (const EventGroup &group : parse_events(described_machine(), text)) {
            require(!group.empty());
            for (const Event &event : group) {
                require(event.unsupported || !event.encodings.empty());
                count++;
            }
        }
        require(count > 0 && count <= PERF_SET_MAX_EVENTS);
    } catch (const Error &error) {
        require(error.code() > 0 && error.reason() != PERFATTACH_REASON_NONE);
    }
}

// A uprobe names a file, and the fuzzer is not to wander through this machine's.
bool may_name_a_file(std::string_view input) {
    const std::string text = lower(input);
    return std::ranges::any_of(
        std::array{"uprobe", "uretprobe", "usdt", ".."},
        [&](const char *word) { return text.find(word) != std::string::npos; });
}

} // namespace

FUZZ(events) {
    if (!may_name_a_file(input)) {
        parse_or_refuse(input);
    }
}

FUZZ(formula) {
    if (may_name_a_file(input)) {
        return;
    }
    try {
        const Metrics metrics(described_machine(), input);
        std::vector<perf_set_count> rows;
        rows.reserve(metrics.event_count());
        for (uint32_t event = 0; event < metrics.event_count(); event++) {
            rows.push_back({.value = event, .state = PERF_SET_STATE_EXACT, .event = event});
        }
        for (const perfattach_metric_value &value : metrics.compute(rows, 1)) {
            require(std::isfinite(value.value) == (value.state == PERF_SET_STATE_EXACT));
        }
        size_t events = 0;
        for (const EventGroup &group : parse_events(described_machine(), metrics.event_string())) {
            events += group.size();
        }
        require(events == metrics.event_count());
    } catch (const Error &error) {
        require(error.code() > 0 && error.reason() != PERFATTACH_REASON_NONE);
    }
}

FUZZ(cpu_list) {
    const CpuList cpus = if_readable([&] { return CpuList::parse(input); });
    require(std::ranges::adjacent_find(cpus, std::greater_equal{}) == cpus.end());
    require(cpus.empty() || (*cpus.begin() >= 0 && cpus.end()[-1] <= CpuList::max_cpu));
    require(cpus.empty() || CpuList::parse(cpus.text()) == cpus);
}

// The lines are a term's format, a named event's terms, its scale, and the PMU's cpumask.
FUZZ(sysfs) {
    auto lines = split(input, '\n');
    lines.resize(4);
    const bool fits = if_readable([&] {
        perf_event_attr attr{};
        set_format_bits(attr, lines[0], 0);
        require((attr.config | attr.config1 | attr.config2) == 0);
        set_format_bits(attr, lines[0], 1);
        require(std::popcount(attr.config | attr.config1 | attr.config2) <= 1);
        return true;
    });
    write_pmu("odd/type", "30");
    write_pmu("odd/format/term", lines[0]);
    write_pmu("odd/events/named", lines[1]);
    write_pmu("odd/events/named.scale", lines[2]);
    write_pmu("odd/cpumask", lines[3]);
    parse_or_refuse(fits ? "odd/named,term=5/" : "odd/named/");
}
