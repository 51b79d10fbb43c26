// SPDX-License-Identifier: MIT
// Changing a thread's labels, and taking profiles again and again.
#include "compare.hpp"

#include <perfattach/perfattach.h>

#include <csignal>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <system_error>
#include <thread>

namespace bench {
namespace {

void require_success(int result) {
    if (result < 0) {
        throw std::system_error(-result, std::generic_category());
    }
}

uint64_t open_labels() {
    const std::array<perfattach_label, 2> labels{
        {{"endpoint", "/cart"}, {"trace_id", "0af7651916cd43dd8448eb211c80319c"}}};
    uint64_t id = 0;
    require_success(
        perfattach_labels_open(labels.data(), labels.size(), sizeof labels[0], &id, nullptr));
    return id;
}

Contest beside_the_clock(Turn ours, double target) {
    Contest contest{std::move(ours)};
    contest.add_peer("clock_gettime", target, timed(10'000, [] {
                         timespec now{};
                         (void)clock_gettime(CLOCK_MONOTONIC, &now);
                     }));
    return contest;
}

Contest changes() {
    // Each change returns the set to change to next.
    const auto other = std::make_shared<uint64_t>(open_labels());
    return beside_the_clock(
        timed(10'000, [other] { perfattach_labels_apply(*other, other.get(), nullptr); }), 2);
}

Contest sets() {
    return beside_the_clock(timed(10'000, [] { perfattach_labels_close(open_labels()); }), 0);
}

/// A busy program, which is killed with this.
struct Program {
    explicit Program(std::string command) {
        command.insert(0, "exec >/dev/null; exec ");
        std::string shell = "sh";
        std::string flag = "-c";
        const std::array<char *, 4> arguments{shell.data(), flag.data(), command.data()};
        require_success(-posix_spawn(&pid, "/bin/sh", nullptr, nullptr, arguments.data(), environ));
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    Program(const Program &) = delete;
    ~Program() {
        kill(pid, SIGKILL);
        waitpid(pid, nullptr, 0);
    }

    pid_t pid = 0;
};

// Half a second at this rate has the samples of ten at the default rate.
std::shared_ptr<perfattach_profiler> open_profiler(pid_t pid, uint32_t source) {
    const perfattach_profiler_opts opts{.size = sizeof opts,
                                        .scope = PERFATTACH_PROFILER_SCOPE_PROCESS,
                                        .pid = pid,
                                        .sample_hz = 980,
                                        .source = source};
    perfattach_profiler *profiler = nullptr;
    require_success(perfattach_profiler_open(&opts, &profiler, nullptr));
    return {profiler, perfattach_profiler_close};
}

double cpu_ns() {
    timespec used{};
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (1e9 * static_cast<double>(used.tv_sec)) + static_cast<double>(used.tv_nsec);
}

/// The CPU time of a take on all threads, without the unwinding of its samples.
double cost_of_take(perfattach_profiler *profiler) {
    require_success(perfattach_profiler_start(profiler, nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    perfattach_profiler_info info{};
    require_success(perfattach_profiler_get_info(profiler, &info, sizeof info, nullptr));
    perfattach_profile *profile = nullptr;
    const double before = cpu_ns();
    require_success(perfattach_profiler_take(profiler, &profile, nullptr));
    const double cost = cpu_ns() - before;
    perfattach_profile_close(profile);
    return cost;
}

Contest takes(const char *command, uint32_t source) {
    const auto program = std::make_shared<Program>(command);
    Contest contest{[=] {
        const auto profiler = open_profiler(program->pid, source);
        cost_of_take(profiler.get());
        cost_of_take(profiler.get());
        return cost_of_take(profiler.get());
    }};
    contest.add_peer("the first take", 0.1,
                     [=] { return cost_of_take(open_profiler(program->pid, source).get()); });
    return contest;
}

} // namespace

void add_contests() {
    add_contest("labels/change", 2000, changes);
    add_contest("labels/open and close", 100, sets);
    for (const auto &[name, command] :
         {std::pair{"python",
                    "python3 -c 'import json\nwhile 1: print(json.dumps(list(range(99))))'"},
          {"node",
           "node -e 'for (;;) require(\"fs\").statSync(JSON.parse(JSON.stringify(\"/\")))'"}}) {
        for (const uint32_t source : {PERFATTACH_SOURCE_BPF, PERFATTACH_SOURCE_RING}) {
            add_contest(std::string("take/") + name +
                            (source == PERFATTACH_SOURCE_BPF ? "/bpf" : "/ring"),
                        3, [line = command, source] { return takes(line, source); });
        }
    }
}

} // namespace bench
