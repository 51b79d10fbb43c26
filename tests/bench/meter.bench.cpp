// SPDX-License-Identifier: MIT
// What a meter costs beside ordinary cgroup events: to read, per context switch, and as it grows.
#include "cgroups.hpp"
#include "compare.hpp"

#include <bpf/bpf.h>
#include <floors.skel.h>
#include <fmt/format.h>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace bench {
namespace {

using Tree = std::shared_ptr<const CgroupTree>;

/// Every cgroup has run on every CPU, so that no reader finds a row that it can skip.
Turn meter_reads(const Tree &tree, uint32_t flags) {
    const auto meter = std::make_shared<Meter>(tree.get());
    for (const Place place : places_of(PERF_SET_SCOPE_SYSTEM)) {
        stay_on_cpu(place.cpu);
        for (int i = 0; i < tree->size(); i++) {
            reap(tree->spawn(i, [] {}));
        }
    }
    return timed(1, [tree, meter, flags] { meter->read_cgroups(flags); });
}

Contest read_contest(int cgroups, uint32_t flags, double target) {
    const Tree tree = std::make_shared<CgroupTree>(cgroups);
    Contest contest{meter_reads(tree, flags)};
    const auto events = std::make_shared<OrdinaryEvents>(tree.get());
    contest.add_peer("cgroup events", target, timed(1, [tree, events] { events->read(); }));
    return contest;
}

/// The least for any design: interrupt each CPU, read a row of each, and write the counts.
Contest least_read_contest(int cgroups) {
    const Tree tree = std::make_shared<CgroupTree>(cgroups);
    const auto cpus = std::make_shared<OrdinaryEvents>(nullptr);
    const size_t rows = places_of(PERF_SET_SCOPE_SYSTEM).size() * cgroups;
    const auto words = std::make_shared<std::vector<uint64_t>>(rows * group_size, 1);
    const auto counts = std::make_shared<std::vector<perf_set_count>>(cgroups * group_size);
    Contest contest{timed(1, [=] {
        cpus->read();
        std::ranges::fill(*counts, perf_set_count{std::reduce(words->begin(), words->end())});
    })};
    const auto events = std::make_shared<OrdinaryEvents>(tree.get());
    contest.add_peer("cgroup events", 0, timed(1, [tree, events] { events->read(); }));
    return contest;
}

Contest totals_contest(uint32_t flags, double target) {
    stay_on_cpu(sched_getcpu());
    const auto meter = std::make_shared<Meter>(nullptr);
    const auto events = std::make_shared<OrdinaryEvents>(nullptr);
    Contest contest{timed(100, [=] { meter->read_totals(flags | PERFATTACH_READ_PER_CPU); })};
    contest.add_peer("read() per CPU", target, timed(100, [events] { events->read(); }));
    return contest;
}

/// The nanoseconds per switch between two processes on one CPU, in two cgroups.
double ping_pong(const CgroupTree &tree) {
    constexpr int trips = 20000;
    std::array<int, 2> there{};
    std::array<int, 2> back{};
    if (pipe(there.data()) != 0 || pipe(back.data()) != 0) {
        throw std::runtime_error("cannot make a pipe");
    }
    const auto pass = [](int from, int to) {
        double value = 0;
        if (read(from, &value, sizeof value) < 0 || write(to, &value, sizeof value) < 0) {
            _exit(1);
        }
    };
    const int second = tree.spawn(1, [&] {
        for (int i = 0; i <= trips; i++) {
            pass(there[0], back[1]);
        }
    });
    // The first process leaves its time in the pipe, so that forks and exits are not in it.
    const int first = tree.spawn(0, [&] {
        double time = now_ns();
        const bool began = write(there[1], &time, sizeof time) > 0;
        for (int i = 0; i < trips; i++) {
            pass(back[0], there[1]);
        }
        time = now_ns() - time;
        double last = 0;
        _exit(began && read(back[0], &last, sizeof last) > 0 &&
                      write(back[1], &time, sizeof time) > 0
                  ? 0
                  : 1);
    });
    reap(first);
    reap(second);
    double time = 0;
    const bool has_time = read(back[0], &time, sizeof time) > 0;
    std::ranges::for_each(std::array{there[0], there[1], back[0], back[1]}, close);
    return has_time ? time / (2 * trips) : throw std::runtime_error("the players left no time");
}

/// Even a stopped counter costs something at a switch, so each is open for its own turn alone.
template <typename Counter>
Turn ping_pong_under(const Tree &tree) {
    return [tree] {
        const Counter counter(tree.get());
        return ping_pong(*tree);
    };
}

/// The group on the present CPU, and a program that only reads it at each switch.
class BareReads {
public:
    explicit BareReads(const CgroupTree * /*tree*/) : group_({{-1, sched_getcpu()}}, 1, false) {
        group_.start();
        bool is_ready = object_ && floors__load(object_.get()) == 0;
        for (int key = 0; key < group_size && is_ready; key++) {
            is_ready = bpf_map_update_elem(bpf_map__fd(object_->maps.counters), &key,
                                           &group_.fds()[key], BPF_ANY) == 0;
        }
        if (!is_ready || floors__attach(object_.get()) != 0) {
            throw std::runtime_error("cannot start the program that reads counters");
        }
    }

private:
    BareGroups group_;
    std::unique_ptr<floors, void (*)(floors *)> object_{floors__open(), floors__destroy};
};

Contest switch_contest(int cgroups) {
    stay_on_cpu(sched_getcpu());
    const Tree tree = std::make_shared<CgroupTree>(cgroups);
    Contest contest{ping_pong_under<Meter>(tree)};
    contest.add_peer("cgroup events", 1, ping_pong_under<OrdinaryEvents>(tree));
    contest.add_peer("bare BPF reads", 0, ping_pong_under<BareReads>(tree));
    contest.add_peer("no counters", 0, [tree] { return ping_pong(*tree); });
    return contest;
}

Contest growth_contest(const std::function<Turn(const Tree &)> &turn_on) {
    Contest contest{turn_on(std::make_shared<CgroupTree>(10000))};
    contest.add_peer("ours, 1,000", 11, turn_on(std::make_shared<CgroupTree>(1000)));
    return contest;
}

} // namespace

void add_contests() {
    for (const int cgroups : {100, 1000}) {
        add_contest(fmt::format("fresh/{}", cgroups), 200,
                    [=] { return read_contest(cgroups, 0, cgroups == 1000 ? 1.0 / 60 : 0); });
        add_contest(fmt::format("cached/{}", cgroups), 200,
                    [=] { return read_contest(cgroups, PERFATTACH_READ_CACHED, 0); });
        add_contest(fmt::format("switch/{}", cgroups), 12, [=] { return switch_contest(cgroups); });
    }
    add_contest("floor/1000", 200, [] { return least_read_contest(1000); });
    add_contest("totals/fresh", 200, [] { return totals_contest(0, 0); });
    add_contest("totals/cached", 200, [] { return totals_contest(PERFATTACH_READ_CACHED, 0.01); });
    add_contest("fresh/10000", 200, [] {
        return growth_contest([](const Tree &tree) { return meter_reads(tree, 0); });
    });
    add_contest("open/10000", 6, [] {
        return growth_contest(
            [](const Tree &tree) { return timed(1, [tree] { const Meter opened(tree.get()); }); });
    });
}

} // namespace bench
