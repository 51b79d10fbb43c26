// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/failure.hpp"
#include "cli/common/target.hpp"

#include <perfattach/perfattach.h>

#include <memory>
#include <string>
#include <vector>

namespace perfattach::cli {

// Wraps a perf_set. Errors are thrown as LibraryFailure.
class EventSet {
public:
    using Reader = decltype(&perf_set_group_read);

    EventSet(const std::string &events, perf_set_opts options);
    // Takes a stream's set, on which a close has no effect.
    explicit EventSet(perf_set *set);

    void start() { call(perf_set_start, set_.get()); }
    void stop() { call(perf_set_stop, set_.get()); }
    void attach(uint32_t event, int program_fd);
    void fill_map(uint32_t event, int map_fd) {
        call(perf_set_fill_map, set_.get(), event, map_fd);
    }

    const std::vector<perf_set_event> &events() const { return events_; }
    perf_set_info info() const;

    // The rows of all groups, from any of the four read calls.
    std::vector<perf_set_count> read(Reader reader = perf_set_group_read);

    // What each thread has counted since the last call. `counts` has a row for each thread and
    // event.
    struct ThreadCounts {
        std::vector<perf_set_thread> threads;
        std::vector<perf_set_count> counts;
    };
    ThreadCounts delta_per_thread();

    // The result's reason is PERFATTACH_REASON_NONE if nothing is wrong.
    perfattach_error explain(uint32_t event);

private:
    std::unique_ptr<perf_set, decltype(&perf_set_close)> set_;
    std::vector<perf_set_event> events_;
};

// The scope and CPUs of a target, whose process or thread is `pid`. The strings point into
// `target`.
perf_set_opts set_options(const Target &target, pid_t pid);

} // namespace perfattach::cli
