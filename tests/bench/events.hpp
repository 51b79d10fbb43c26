// SPDX-License-Identifier: MIT
// The same groups of four software events, opened through the library and by bare syscalls.
#pragma once

#include <perfattach/perfattach.h>

#include <memory>
#include <string>
#include <vector>

namespace bench {

inline constexpr int group_size = 4;

/// The event string for this many copies of the group.
std::string event_string(int groups);

/// Keeps the calling thread on one CPU, so that all contenders find the same CPUs remote.
void stay_on_cpu(int cpu);

using Set = std::unique_ptr<perf_set, decltype(&perf_set_close)>;

/// Throws the error's message if the result of a library call is negative.
void check(int result, const perfattach_error &error);

Set open_set(const std::string &events, perf_set_scope scope);

/// Where a bare group counts: the pid, cpu and flags arguments of perf_event_open(2).
struct Place {
    int tid;
    int cpu;
    unsigned long flags = 0;
};

/// The places of a scope, found as a careful caller of the bare syscall would: by asking the
/// kernel.
std::vector<Place> places_of(perf_set_scope scope);

/// Groups opened with nothing but perf_event_open(2), stopped, and closed with close(2).
class BareGroups {
public:
    BareGroups(const std::vector<Place> &places, int groups, bool inherit);
    BareGroups(const BareGroups &) = delete;
    BareGroups &operator=(const BareGroups &) = delete;
    ~BareGroups() { close_all(); }

    /// Starts every group, and returns the leaders.
    std::vector<int> start() const;
    const std::vector<int> &fds() const { return fds_; }

private:
    void close_all() const;

    std::vector<int> fds_;
};

} // namespace bench
