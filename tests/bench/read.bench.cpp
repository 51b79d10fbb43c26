// SPDX-License-Identifier: MIT
// One read of a running group of four software events, and one region of a measurer.
#include "compare.hpp"
#include "events.hpp"
#include "papi.hpp"

#include <papi.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace bench {
namespace {

Turn library_reads(perf_set_scope scope, int repeats) {
    const std::shared_ptr set = open_set(event_string(1), scope);
    perfattach_error error;
    check(perf_set_start(set.get(), &error), error);
    return timed(repeats, [set] {
        std::array<perf_set_count, group_size> counts;
        perfattach_error failure;
        if (perf_set_group_read(set.get(), 0, counts.data(), counts.size(), sizeof counts[0],
                                &failure) != group_size) {
            throw std::runtime_error(failure.message);
        }
    });
}

Turn library_regions(int repeats) {
    perfattach_measurer *opened = nullptr;
    perfattach_error error;
    check(perfattach_measurer_open(event_string(1).c_str(), nullptr, &opened, &error), error);
    const std::shared_ptr<perfattach_measurer> measurer(opened, perfattach_measurer_close);
    return timed(repeats, [measurer] {
        std::array<perf_set_count, group_size> counts{};
        perfattach_error failure;
        if (perfattach_measurer_begin(measurer.get(), counts.data(), counts.size(),
                                      sizeof counts[0], &failure) != group_size ||
            perfattach_measurer_end(measurer.get(), counts.data(), counts.size(), sizeof counts[0],
                                    &failure) != group_size) {
            throw std::runtime_error(failure.message);
        }
    });
}

Turn bare_reads(perf_set_scope scope, int repeats, int reads = 1) {
    const auto groups = std::make_shared<BareGroups>(places_of(scope), 1, false);
    std::vector<int> leaders;
    for (const int leader : groups->start()) {
        leaders.insert(leaders.end(), reads, leader);
    }
    return timed(repeats, [groups, leaders] {
        std::array<uint64_t, 3 + group_size> words; // The number of events, two times, the counts.
        for (const int leader : leaders) {
            if (read(leader, words.data(), sizeof words) != sizeof words) {
                throw std::runtime_error("a bare read failed");
            }
        }
    });
}

Turn papi_reads(perf_set_scope scope, int repeats) {
    const auto groups = std::make_shared<PapiGroups>(places_of(scope));
    return timed(repeats, [groups] {
        std::array<long long, group_size> values;
        for (const int event_set : groups->event_sets()) {
            if (const int result = PAPI_read(event_set, values.data()); result != PAPI_OK) {
                check_papi(result, "PAPI_read");
            }
        }
    });
}

void add_read(const char *name, perf_set_scope scope, int repeats) {
    add_contest(name, 3000, [=] {
        stay_on_cpu(sched_getcpu());
        Contest contest;
        contest.ours = library_reads(scope, repeats);
        contest.add_peer("bare read()", 1.04, bare_reads(scope, repeats));
        contest.add_peer("PAPI_read", 1.00, papi_reads(scope, repeats));
        return contest;
    });
}

} // namespace

void add_contests() {
    add_read("read/thread", PERF_SET_SCOPE_THREAD, 500);
    add_read("read/system", PERF_SET_SCOPE_SYSTEM, 20);
    add_contest("read/region", 3000, [] {
        constexpr int repeats = 250;
        stay_on_cpu(sched_getcpu());
        Contest contest;
        contest.ours = library_regions(repeats);
        contest.add_peer("two bare read()s", 1.2, bare_reads(PERF_SET_SCOPE_THREAD, repeats, 2));
        return contest;
    });
}

} // namespace bench
