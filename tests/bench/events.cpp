// SPDX-License-Identifier: MIT
#include "events.hpp"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace bench {
namespace {

constexpr const char *group_names = "{task-clock,page-faults,context-switches,cpu-migrations}";
constexpr std::array<perf_sw_ids, group_size> group_configs{
    PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CONTEXT_SWITCHES,
    PERF_COUNT_SW_CPU_MIGRATIONS};

int open_event(perf_sw_ids config, Place place, int leader, bool inherit) {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = config;
    attr.disabled = leader < 0;
    attr.inherit = inherit;
    attr.inherit_thread = inherit;
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return static_cast<int>(syscall(SYS_perf_event_open, &attr, place.tid, place.cpu, leader,
                                    place.flags | PERF_FLAG_FD_CLOEXEC));
}

std::vector<int> online_cpus() {
    std::vector<int> cpus;
    std::ifstream list("/sys/devices/system/cpu/online");
    for (int first = 0; list >> first; list.ignore()) {
        int last = first;
        if (list.peek() == '-') {
            list.ignore() >> last;
        }
        while (first <= last) {
            cpus.push_back(first++);
        }
    }
    return cpus;
}

} // namespace

std::string event_string(int groups) {
    std::string events = group_names;
    for (int i = 1; i < groups; i++) {
        events.append(",").append(group_names);
    }
    return events;
}

void stay_on_cpu(int cpu) {
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) < 0) {
        throw std::system_error(errno, std::generic_category(), "sched_setaffinity");
    }
}

void check(int result, const perfattach_error &error) {
    if (result < 0) {
        throw std::runtime_error(error.message);
    }
}

Set open_set(const std::string &events, perf_set_scope scope) {
    const perf_set_opts opts{.size = sizeof opts, .scope = scope};
    perf_set *set = nullptr;
    perfattach_error error;
    check(perf_set_open(events.c_str(), &opts, &set, &error), error);
    return {set, perf_set_close};
}

std::vector<Place> places_of(perf_set_scope scope) {
    std::vector<Place> places;
    if (scope == PERF_SET_SCOPE_SYSTEM) {
        for (const int cpu : online_cpus()) {
            places.push_back({-1, cpu});
        }
    } else if (scope == PERF_SET_SCOPE_PROCESS) {
        for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
            places.push_back({std::stoi(task.path().filename()), -1});
        }
    } else {
        places.push_back({0, -1});
    }
    return places;
}

BareGroups::BareGroups(const std::vector<Place> &places, int groups, bool inherit) {
    fds_.reserve(places.size() * groups * group_size);
    for (const Place place : places) {
        for (int group = 0; group < groups; group++) {
            int leader = -1;
            for (const perf_sw_ids config : group_configs) {
                const int fd = open_event(config, place, leader, inherit);
                if (fd < 0) {
                    const int cause = errno;
                    close_all();
                    throw std::system_error(cause, std::generic_category(),
                                            "perf_event_open (the benchmarks need CAP_PERFMON)");
                }
                fds_.push_back(fd);
                leader = leader < 0 ? fd : leader;
            }
        }
    }
}

std::vector<int> BareGroups::start() const {
    std::vector<int> leaders;
    for (size_t i = 0; i < fds_.size(); i += group_size) {
        if (ioctl(fds_[i], PERF_EVENT_IOC_ENABLE, 0) < 0) {
            throw std::system_error(errno, std::generic_category(), "PERF_EVENT_IOC_ENABLE");
        }
        leaders.push_back(fds_[i]);
    }
    return leaders;
}

// Members go first, which is the cheaper order: closing a leader makes a group of each member.
void BareGroups::close_all() const {
    for (size_t i = fds_.size(); i > 0; i--) {
        close(fds_[i - 1]);
    }
}

} // namespace bench
