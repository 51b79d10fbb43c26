// SPDX-License-Identifier: MIT
#include "cli/stat/places.hpp"

#include "base/cpu_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace perfattach::cli {
namespace {

// The first number in the file. An offline CPU has no topology.
std::optional<int> topology_number(int cpu, std::string_view file) {
    std::ifstream stream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, file));
    int number = 0;
    return stream >> number ? std::optional(number) : std::nullopt;
}

Place read_place(int cpu, RowsPer rows_per) {
    if (cpu < 0 || rows_per == RowsPer::cpu) {
        return {.cpu = cpu};
    }
    const std::optional<int> socket = topology_number(cpu, "physical_package_id");
    if (!socket) {
        return {};
    }
    // The kernel gives -1, or no file, for a level that the machine does not have.
    Place place{.socket = std::max(*socket, 0)};
    if (rows_per == RowsPer::core) {
        place.die = std::max(topology_number(cpu, "die_id").value_or(0), 0);
        place.core = std::max(topology_number(cpu, "core_id").value_or(0), 0);
    }
    return place;
}

// One event's counts at one place.
struct CountSum {
    perf_set_count count;
    std::set<int> cpus;

    void add(const perf_set_count &other) {
        // A list of tasks has ended only when each has.
        const uint32_t unshared_end = (count.flags ^ other.flags) & PERF_SET_COUNT_ENDED;
        add_count(count, other);
        count.flags &= ~unshared_end;
    }
};

} // namespace

std::string place_label(const Place &place) {
    if (place.tid >= 0) {
        return fmt::format("{}-{}", place.comm, place.tid);
    }
    if (place.core >= 0) {
        return fmt::format("S{}-D{}-C{}", place.socket, place.die, place.core);
    }
    if (place.socket >= 0) {
        return fmt::format("S{}", place.socket);
    }
    return place.cpu >= 0 ? fmt::format("CPU{}", place.cpu) : "";
}

void move_percore_counts(std::span<perf_set_count> counts) {
    for (perf_set_count &count : counts) {
        if ((count.flags & PERF_SET_COUNT_PER_CORE) != 0 && count.cpu >= 0) {
            count.cpu = topology_number(count.cpu, "thread_siblings_list").value_or(count.cpu);
        }
    }
}

CpuPlaces::CpuPlaces(RowsPer rows_per) : rows_per_(rows_per) {
    if (rows_per != RowsPer::core && rows_per != RowsPer::socket) {
        return;
    }
    // Read now, so that a CPU that goes offline keeps its place.
    std::string online;
    if (!(std::ifstream("/sys/devices/system/cpu/online") >> online)) {
        throw Failure("cannot read the CPUs' topology from /sys/devices/system/cpu");
    }
    for (const int cpu : CpuList::parse(online)) {
        place_of(cpu);
    }
}

const Place &CpuPlaces::place_of(int cpu) {
    const auto found = known_.find(cpu);
    return found != known_.end() ? found->second : known_[cpu] = read_place(cpu, rows_per_);
}

std::vector<PlaceReading> CpuPlaces::sum(std::span<const perf_set_count> counts,
                                         std::span<const perf_set_event> events,
                                         Explanations &explanations) {
    std::map<std::pair<Place::Key, uint32_t>, CountSum> sums;
    for (const perf_set_count &count : counts) {
        const auto [found, is_first] =
            sums.try_emplace({place_of(count.cpu).key(), count.event}, CountSum{count});
        if (!is_first) {
            found->second.add(count);
        }
        if (count.cpu >= 0) {
            found->second.cpus.insert(count.cpu);
        }
    }
    std::vector<PlaceReading> places;
    for (const auto &[key, sum] : sums) {
        if (places.empty() || places.back().place.key() != key.first) {
            places.push_back({place_of(sum.count.cpu)});
        }
        places.back().rows.push_back(explained_row(sum.count, events, explanations));
        places.back().rows.back().cpus = sum.cpus.size();
    }
    return places;
}

std::vector<PlacedRow> rows_in_order(std::span<const PlaceReading> places,
                                     const StatOptions &options) {
    std::vector<PlacedRow> rows;
    for (const PlaceReading &place : places) {
        for (const StatRow &row : place.rows) {
            rows.push_back({&place, &row});
        }
    }
    if (!options.sums_cpus()) {
        std::ranges::stable_sort(rows, {}, [](const PlacedRow &r) { return r.row->count.event; });
    }
    return rows;
}

} // namespace perfattach::cli
