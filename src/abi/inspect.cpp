// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

int perf_set_get_info(perf_set *set, perf_set_info *info, size_t info_size,
                      perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        out.append(require(set, "set").info());
    });
}

int perf_set_get_events(perf_set *set, perf_set_event *events, size_t capacity, size_t event_size,
                        perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("events", events, capacity, event_size);
        require(set, "set").describe_events(out);
        return out.size();
    });
}

int perf_set_get_groups(perf_set *set, perf_set_group *groups, size_t capacity, size_t group_size,
                        perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("groups", groups, capacity, group_size);
        require(set, "set").describe_groups(out);
        return out.size();
    });
}

int perf_set_get_cpus(perf_set *set, perf_set_cpu *cpus, size_t capacity, size_t cpu_size,
                      perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("cpus", cpus, capacity, cpu_size);
        require(set, "set").describe_cpus(out);
        return out.size();
    });
}

int perf_set_get_fds(perf_set *set, uint32_t event, perf_set_fd *fds, size_t capacity,
                     size_t fd_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("fds", fds, capacity, fd_size);
        require(set, "set").duplicate_fds(event, out);
        return out.size();
    });
}
