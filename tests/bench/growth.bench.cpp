// SPDX-License-Identifier: MIT
// How a profile's time and memory grow with what is in it, from the samples to a pprof file.
#include "compare.hpp"
#include "unit/replay.hpp"

#include "labels/thread_labels.hpp"
#include "report/report.hpp"

#include <fmt/format.h>
#include <malloc.h>

namespace bench {
namespace {

using namespace unit;

constexpr int few = 2000;
constexpr int rounds = 15;
constexpr pid_t first_id = 5'000'000; // above any real one
const pid_t own_pid = getpid();

// Makes the sample that of the item with this index, and tells the pipeline of any new task.
using Vary = void (*)(Replay &, RawSample &, std::span<uint64_t> chain, int index);

void fork_task(Replay &replay, const RawSample &sample) {
    replay.add({.kind = Change::Kind::fork,
                .pid = sample.pid,
                .tid = sample.tid,
                .parent_pid = own_pid,
                .parent_tid = own_pid});
}

constexpr auto dimensions = std::to_array<std::pair<const char *, Vary>>({
    {"processes",
     [](Replay &replay, RawSample &sample, std::span<uint64_t>, int index) {
         sample.pid = sample.tid = first_id + index;
         fork_task(replay, sample);
     }},
    {"threads",
     [](Replay &replay, RawSample &sample, std::span<uint64_t>, int index) {
         sample.tid = first_id + index;
         fork_task(replay, sample);
     }},
    {"stacks", [](Replay &, RawSample &, std::span<uint64_t> chain,
                  int index) { chain.front() += uint64_t{16} * index; }},
    {"cgroups",
     [](Replay &replay, RawSample &sample, std::span<uint64_t>, int index) {
         sample.cgroup_id = first_id + index;
         replay.add({.kind = Change::Kind::cgroup,
                     .cgroup_id = *sample.cgroup_id,
                     .extent = {.path = fmt::format("/pods/{}", index)}});
     }},
    {"labels",
     [](Replay &, RawSample &, std::span<uint64_t>, int index) {
         ThreadLabels &labels = ThreadLabels::find_or_make();
         const std::string request = std::to_string(index);
         labels.close(labels.apply(labels.open(LabelSet({LabelSet::Label("request", request)}))));
     }},
});

struct Cost {
    double ms;
    double mebibytes;
};

double heap_mebibytes() {
    const auto heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

// The memory is that of the pipeline and its profile, once that has been taken.
Cost profile_items(Vary vary, int items, bool is_paced) {
    constexpr int samples_each = 4;
    constexpr int items_at_once = 100;
    const Extent code = own_code();
    std::vector<std::array<uint64_t, 1>> chains(items + 1, {code.start});
    // Otherwise only the larger run would pay for fresh pages.
    (void)malloc_trim(0);
    const double heap_before = heap_mebibytes();
    const std::clock_t before = std::clock();
    Replay replay(uint64_t{1} << 30);
    for (int index = 0; index <= items; index++) {
        RawSample sample{.pid = own_pid, .tid = own_pid, .values = {1, 1}};
        sample.task = TaskState{"replayed", 1};
        sample.user.chain = chains[index];
        // The first sample makes this process known.
        if (index != 0) {
            vary(replay, sample, chains[index], index);
        }
        sample.time = monotonic_now();
        for (int copy = 0; copy < samples_each; copy++) {
            replay.add(sample);
        }
        if (index % items_at_once == 0) {
            replay.collect();
            if (is_paced) {
                replay.wait_for_workers();
            }
        }
    }
    const Profile profile = replay.take();
    write_report(profile, PERFATTACH_FORMAT_PPROF, [](std::string_view) {});
    if (std::ssize(profile.stacks) < items) {
        throw std::runtime_error(
            fmt::format("{} items made {} stacks", items, profile.stacks.size()));
    }
    return {1e3 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC,
            heap_mebibytes() - heap_before};
}

// What a profile of nothing costs is taken off, or it would hide any growth.
void measure(const char *name, Vary vary, bool is_paced) {
    std::vector<double> times;
    std::vector<double> memories;
    Cost many{};
    for (int round = 0; round < rounds; round++) {
        const Cost fixed = profile_items(vary, 0, is_paced);
        const Cost some = profile_items(vary, few, is_paced);
        many = profile_items(vary, 10 * few, is_paced);
        times.push_back((many.ms - fixed.ms) / (some.ms - fixed.ms));
        memories.push_back((many.mebibytes - fixed.mebibytes) / (some.mebibytes - fixed.mebibytes));
    }
    fmt::print("{:<10} {:5.1f}x the CPU time (quartiles {:.1f} and {:.1f}), {:4.1f}x the memory: "
               "{:.0f} ms and {:.1f} MiB\n",
               name, quantile(times), quantile(times, 0.25), quantile(times, 0.75),
               quantile(memories), many.ms, many.mebibytes);
}

} // namespace
} // namespace bench

int main(int argc, char **argv) try {
    perfattach::find_clock_offset();
    fmt::print("{} beside {}; the target is 11x\n", 10 * bench::few, bench::few);
    for (const bool is_paced : {true, false}) {
        fmt::print("{}\n",
                   is_paced ? "As fast as the workers go" : "Faster, so that the queue grows");
        for (const auto &[name, vary] : bench::dimensions) {
            if (argc == 1 || std::string_view(argv[1]) == name) {
                bench::measure(name, vary, is_paced);
            }
        }
    }
    return 0;
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
