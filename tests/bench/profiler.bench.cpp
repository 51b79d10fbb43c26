// SPDX-License-Identifier: MIT
// What profiling costs the tool and its target. Arguments pick parts by name. It needs root.
#include "compare.hpp"
#include "peer_profilers.hpp"

#include <perfattach/perfattach.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

namespace bench {
namespace {

constexpr int rounds = 3;
constexpr std::array sources{"bpf", "ring"};

using Runs = std::vector<Cost>;

template <typename Figure>
double median_of_rounds(const Figure &figure) {
    std::vector<double> values(rounds);
    for (int round = 0; round < rounds; round++) {
        values[round] = figure(round);
    }
    return quantile(values);
}

double median(const Runs &runs, double Cost::*figure) {
    return median_of_rounds([&](int round) { return runs[round].*figure; });
}

// Each contender has a turn in each round, and another goes first each time.
std::vector<Runs> interleave(const std::vector<std::function<Cost()>> &contenders) {
    std::vector<Runs> runs(contenders.size());
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < contenders.size(); turn++) {
            const size_t contender = (round + turn) % contenders.size();
            runs[contender].push_back(contenders[contender]());
        }
    }
    return runs;
}

std::string verdict(double value, double target) {
    return fmt::format("{:.3f}, target {:g}: {}", value, target,
                       value <= target ? "met" : "MISSED");
}

void print_costs(const std::string &tool, const Runs &runs) {
    double lost = 0;
    for (const Cost &run : runs) {
        lost += run.lost;
    }
    fmt::print("  {:<5} CPU {:6.0f} ms ({:3.0f} in BPF), peak {:5.1f} MiB, temporary {:5.1f} MiB, "
               "{:5.0f} samples, {:.0f} lost in all rounds\n",
               tool, median(runs, &Cost::cpu_ms), median(runs, &Cost::bpf_ms),
               median(runs, &Cost::peak_mib), median(runs, &Cost::temporary_mib),
               median(runs, &Cost::samples), lost);
}

void compare_with_perf(const Work &work, double cpu_target, double memory_target) {
    const std::vector<Runs> runs = interleave({[&] { return run_perfattach(work, sources[0]); },
                                               [&] { return run_perfattach(work, sources[1]); },
                                               [&] { return run_perf(work); }});
    print_costs("perf", runs.back());
    for (size_t i = 0; i < sources.size(); i++) {
        const auto ratio = [&](double Cost::*figure) {
            return median_of_rounds(
                [&](int round) { return runs[i][round].*figure / runs.back()[round].*figure; });
        };
        print_costs(sources[i], runs[i]);
        fmt::print("        of perf's CPU {}; of its memory {}\n",
                   verdict(ratio(&Cost::cpu_ms), cpu_target),
                   verdict(ratio(&Cost::peak_mib), memory_target));
    }
}

void compare_with_peers(const Work &work) {
    constexpr std::array names{"bpf", "ring", "samply", "profile-bee"};
    const std::vector<Runs> runs =
        interleave({[&] { return attach_perfattach(work, sources[0]); },
                    [&] { return attach_perfattach(work, sources[1]); },
                    [&] { return attach_samply(work); }, [&] { return attach_profile_bee(work); }});
    for (size_t i = 0; i < names.size(); i++) {
        const Runs &own = runs[i];
        fmt::print(
            "  {:<11} CPU {:5.0f} ms ({:3.0f} in BPF), {:.2f} of samply's; peak {:5.1f} MiB; "
            "{:5.0f} samples, {:6.2f}% whole\n",
            names[i], median(own, &Cost::cpu_ms), median(own, &Cost::bpf_ms),
            median_of_rounds([&](int round) { return own[round].cpu_ms / runs[2][round].cpu_ms; }),
            median(own, &Cost::peak_mib), median(own, &Cost::samples),
            median_of_rounds(
                [&](int round) { return 100 * own[round].whole / own[round].samples; }));
    }
}

void measure_empty_profile() {
    const Work work{LEAN_WORKER, "shares 0", 999, true};
    const std::vector<Runs> runs = interleave({[&] { return run_perfattach(work, sources[0]); },
                                               [&] { return run_perfattach(work, sources[1]); }});
    for (size_t i = 0; i < sources.size(); i++) {
        print_costs(sources[i], runs[i]);
    }
}

void measure_first_sample() {
    constexpr int tries = 21;
    std::array<std::vector<double>, sources.size()> times;
    for (size_t turn = 0; turn < tries * sources.size(); turn++) {
        // Right after the last one's close, the kernel would make an open wait for RCU.
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
        const size_t source = turn % sources.size();
        const Child service({SERVICE, std::to_string(source + 1)});
        times[source].push_back(static_cast<double>(service.ask("first-sample")) / 1e3);
    }
    for (size_t i = 0; i < sources.size(); i++) {
        fmt::print("  {:<5} ms {} (quartiles {:.1f} and {:.1f})\n", sources[i],
                   verdict(quantile(times[i]), 15), quantile(times[i], 0.25),
                   quantile(times[i], 0.75));
    }
}

// In MiB, at the peak.
double added_memory(size_t source) {
    const Child service({SERVICE, std::to_string(source + 1)});
    service.ask("serve");
    const long before = service.ask("VmRSS");
    for (const char *command : {"profile", "serve", "serve", "serve"}) {
        service.ask(command);
    }
    return static_cast<double>(service.ask("VmHWM") - before) / 1024;
}

void measure_footprint() {
    for (size_t i = 0; i < sources.size(); i++) {
        fmt::print("  {:<5} MiB {}\n", sources[i],
                   verdict(median_of_rounds([&](int) { return added_memory(i); }), 6));
    }
}

template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
    if (perfattach_error error; function(arguments..., &error) < 0) {
        throw std::runtime_error(error.message);
    }
}

// The machine's speed drifts by more than we are looking for, so short turns alternate.
void measure_slowdown(uint32_t source, uint32_t flags) {
    constexpr int pairs = 100;
    const Child worker({WORKER});
    worker.answer();
    const perfattach_profiler_opts opts{.size = sizeof opts,
                                        .flags = flags,
                                        .scope = PERFATTACH_PROFILER_SCOPE_PROCESS,
                                        .pid = worker.pid(),
                                        .sample_hz = 99,
                                        .source = source};
    perfattach_profiler *profiler = nullptr;
    call(perfattach_profiler_open, &opts, &profiler);
    const std::unique_ptr<perfattach_profiler, void (*)(perfattach_profiler *)> owner(
        profiler, perfattach_profiler_close);
    const auto time_work = [&](bool profiled) {
        call(profiled ? perfattach_profiler_start : perfattach_profiler_stop, profiler);
        const double start = now_ns();
        worker.ask("compute 40000000");
        return now_ns() - start;
    };
    std::vector<double> percents;
    for (int pair = 0; pair < pairs; pair++) {
        const bool profiled_first = pair % 2 == 0;
        const double first = time_work(profiled_first);
        const double second = time_work(!profiled_first);
        percents.push_back(100 * ((profiled_first ? first / second : second / first) - 1));
    }
    fmt::print("  {:<5} {:<15} percent slower {} (quartiles {:.2f} and {:.2f})\n",
               sources[source - 1], flags != 0 ? "frame pointers" : "unwinding",
               verdict(quantile(percents), 1), quantile(percents, 0.25), quantile(percents, 0.75));
}

void measure_slowdowns() {
    for (const uint32_t source : {PERFATTACH_SOURCE_BPF, PERFATTACH_SOURCE_RING}) {
        measure_slowdown(source, PERFATTACH_PROFILE_FRAME_POINTERS);
        measure_slowdown(source, 0);
    }
}

struct Part {
    std::string_view name;
    std::string_view title;
    void (*run)();
};

constexpr std::array<Part, 11> parts{{
    {"frame-pointers", "8 s at 999 Hz, beside perf record -g",
     [] { compare_with_perf({WORKER, "deep 8000", 999, false}, 0.5, 1); }},
    {"shallow", "8 s at 999 Hz with stacks of 1 KB, beside perf record --call-graph dwarf",
     [] { compare_with_perf({LEAN_WORKER, "shares 8000", 999, true}, 1.0 / 15, 0.5); }},
    {"deep", "the same with stacks to 30 KB",
     [] { compare_with_perf({LEAN_WORKER, "deep 8000", 999, true}, 1.0 / 15, 0.5); }},
    {"busy", "the same on two threads",
     [] { compare_with_perf({LEAN_WORKER, "deep-twice 8000", 999, true}, 1.0 / 15, 0.5); }},
    {"floor", "only one copy of each stack in BPF, for 8,000 samples",
     [] {
         fmt::print("  {:.0f} ms for stacks of 1 KB, {:.0f} ms for stacks to 30 KB\n",
                    8 * bare_copies_ms(1), 8 * bare_copies_ms(30));
     }},
    {"empty", "the same command with no work to sample", measure_empty_profile},
    {"shallow-peers", "attached to one process for 8 s at 999 Hz, with stacks of 1 KB",
     [] { compare_with_peers({LEAN_WORKER, "shares 8000", 999, true}); }},
    {"deep-peers", "the same with stacks to 30 KB",
     [] { compare_with_peers({LEAN_WORKER, "deep 8000", 999, true}); }},
    {"first-sample", "from a service's open to its first unwound sample, at 999 Hz",
     measure_first_sample},
    {"footprint", "what a default profiler adds to a small service, with three takes",
     measure_footprint},
    {"slowdown", "the target's loss at 99 Hz", measure_slowdowns},
}};

} // namespace
} // namespace bench

int main(int argc, char **argv) try {
    bool ran = false;
    for (const bench::Part &part : bench::parts) {
        if (argc == 1 || std::find(argv + 1, argv + argc, part.name) != argv + argc) {
            fmt::print("{}: {}\n", part.name, part.title);
            part.run();
            ran = true;
        }
    }
    if (!ran) {
        std::string names;
        for (const bench::Part &part : bench::parts) {
            names.append(" ").append(part.name);
        }
        throw std::runtime_error("the parts are:" + names);
    }
    return 0;
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
