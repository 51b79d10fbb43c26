// SPDX-License-Identifier: MIT
#include "meter/backend.hpp"

#include "kernel/cpus.hpp"

namespace perfattach {

meter_settings shape_of_table(const Kernel &kernel, const Columns &columns,
                              const MeterOptions &options) {
    constexpr size_t most_mebibytes = 1024;
    meter_settings shape = columns.settings();
    shape.cpus = cpu_number_limit(kernel);
    shape.slots = METER_FIRST_CGROUP + options.capacity;
    shape.follows_tree = options.follows_tree;
    shape.hierarchy = options.cgroups.empty() ? 0 : options.cgroups.front().hierarchy;
    const size_t mebibytes = CounterTable::words_in_rows(shape) * sizeof(uint64_t) >> 20;
    if (mebibytes > most_mebibytes) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "a table of {} cgroups on {} CPUs would take {} MiB, and the limit is {}; "
                    "watch fewer cgroups or events",
                    options.capacity, shape.cpus, mebibytes, most_mebibytes);
    }
    return shape;
}

SetOptions without_best_effort(const MeterOptions &options) {
    return {.cpus = options.set.cpus, .is_embedded = true};
}

std::vector<perf_set_cpu> refreshed_cpus(Set &set) {
    set.refresh();
    std::vector<perf_set_cpu> cpus(set.info().cpus);
    OutArray out(cpus.data(), cpus.size(), sizeof(perf_set_cpu));
    set.describe_cpus(out);
    return cpus;
}

} // namespace perfattach
