// SPDX-License-Identifier: MIT
#include "compare.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace bench {
namespace {

void play(benchmark::State &state, const Contest &contest) {
    std::vector<Turn> turns{contest.ours};
    for (const Peer &peer : contest.peers) {
        turns.push_back(peer.turn);
    }
    for (const Turn &warm_up : turns) {
        warm_up();
    }

    // Going through every order keeps a contender from always inheriting the same one's leftovers.
    std::vector<size_t> order(turns.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::vector<double>> costs(turns.size());
    while (state.KeepRunning()) {
        for (const size_t contender : order) {
            costs[contender].push_back(turns[contender]());
        }
        std::ranges::next_permutation(order);
    }

    state.counters[our_cost] = quantile(costs[0], 0.5);
    for (size_t i = 0; i < contest.peers.size(); i++) {
        const Peer &peer = contest.peers[i];
        std::vector<double> ratios(costs[0].size());
        std::ranges::transform(costs[0], costs[i + 1], ratios.begin(), std::divides{});
        state.counters[peer.name + cost_suffix] = quantile(costs[i + 1], 0.5);
        state.counters[peer.name + ratio_suffix] = quantile(ratios, 0.5);
        state.counters[peer.name + low_suffix] = quantile(ratios, 0.25);
        state.counters[peer.name + high_suffix] = quantile(ratios, 0.75);
        state.counters[peer.name + target_suffix] = peer.target;
    }
}

} // namespace

void Contest::add_peer(std::string name, double target, Turn turn) {
    peers.push_back({std::move(name), target, std::move(turn)});
}

double quantile(std::vector<double> values, double fraction) {
    std::ranges::sort(values);
    return values[static_cast<size_t>(static_cast<double>(values.size()) * fraction)];
}

double now_ns() {
    using Clock = std::chrono::steady_clock;
    static const Clock::time_point first = Clock::now();
    return std::chrono::duration<double, std::nano>(Clock::now() - first).count();
}

void add_contest(const std::string &name, int rounds, const std::function<Contest()> &prepare) {
    const auto run = [prepare](benchmark::State &state) {
        try {
            play(state, prepare());
        } catch (const std::exception &error) {
            state.SkipWithError(error.what());
        }
    };
    benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(rounds);
}

} // namespace bench
