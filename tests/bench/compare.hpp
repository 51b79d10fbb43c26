// SPDX-License-Identifier: MIT
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// One turn of a contender. It returns what the turn cost, in nanoseconds per operation.
using Turn = std::function<double()>;

struct Peer {
    std::string name;
    double
        target; ///< The most that our cost may be, as a multiple of this peer's; 0 for no target.
    Turn turn;
};

struct Contest {
    Turn ours;
    std::vector<Peer> peers;

    void add_peer(std::string name, double target, Turn turn);
};

/// Suffixes of the counters that a contest reports for each peer, and the name of our own.
inline constexpr const char *ratio_suffix = " ratio";
inline constexpr const char *low_suffix = " ratio p25";
inline constexpr const char *high_suffix = " ratio p75";
inline constexpr const char *target_suffix = " target";
inline constexpr const char *cost_suffix = " ns";
inline constexpr const char *our_cost = "perfattach ns";

double now_ns();

double quantile(std::vector<double> values, double fraction = 0.5);

/// A turn that times `repeats` calls. The operation is inlined for every contender: after a syscall
/// the CPU mispredicts the return from each frame, so a frame more would pad a ratio.
template <typename Operation>
Turn timed(int repeats, const Operation &operation) {
    return [=]() __attribute__((flatten)) {
        const double start = now_ns();
        for (int i = 0; i < repeats; i++) {
            operation();
        }
        return (now_ns() - start) / repeats;
    };
}

/// Registers a benchmark of `rounds` rounds, in each of which every contender has a turn. Its
/// result is the median over rounds of our cost divided by a peer's, so drift and bursts of noise
/// cancel. `prepare` runs only if the benchmark is selected.
void add_contest(const std::string &name, int rounds, const std::function<Contest()> &prepare);

/// Each benchmark program defines this, and calls add_contest() from it.
void add_contests();

} // namespace bench
