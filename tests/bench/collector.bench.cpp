// SPDX-License-Identifier: MIT
// Whether one collector keeps up with a large machine: recorded samples, replayed as from 256 CPUs.
#include "deep_stack.hpp"
#include "unit/replay.hpp"

#include <fmt/format.h>

#include <thread>

namespace bench {
namespace {

using namespace unit;

constexpr int cpus = 256;
constexpr uint64_t default_hz = 49;
constexpr uint64_t default_memory = uint64_t{2} * cpus << 20;

struct Recorded {
    RawSample sample;
    std::vector<uint64_t> bytes;
};

// Two seconds of this thread, which for deep stacks is more than the caches hold.
std::vector<Recorded> record(int most_kilobytes) {
    const Kernel &kernel = Kernel::real();
    const auto options = ProfilerOptions::from(
        kernel, {.scope = PERFATTACH_PROFILER_SCOPE_THREAD, .sample_hz = 999});
    const ProcfsView view = ProcfsView::open(kernel, options);
    const Waker waker;
    const auto source = open_bpf_source({kernel, options, view, waker});
    std::vector<Recorded> recorded;
    source->set().start();
    while (recorded.size() < 2000) {
        spin_on_deep_stacks(most_kilobytes);
        source->drain([&](const RawSample &sample) {
            Recorded &copy = recorded.emplace_back(Recorded{sample});
            detach(copy.sample, copy.bytes);
            copy.sample.task = TaskState{"replayed", sample.task->mount_namespace};
        });
    }
    return recorded;
}

struct Outcome {
    double seconds;
    double collector_seconds;
    double all_seconds;
    uint64_t sent;
    uint64_t whole;
};

// Sends a quarter of a second's samples at a time, as the BPF source's longest wait does.
Outcome replay(std::span<const Recorded> recorded, int rounds, bool keeps_pace) {
    Replay pipeline(default_memory);
    uint64_t sent = 0;
    uint64_t collecting = 0;
    const std::clock_t all_before = std::clock();
    const auto began = std::chrono::steady_clock::now();
    for (int round = 1; round <= rounds; round++) {
        for (; sent < default_hz * cpus * round / 4; sent++) {
            RawSample sample = recorded[sent % recorded.size()].sample;
            sample.tid += static_cast<pid_t>(sent % cpus);
            sample.time = monotonic_now();
            pipeline.add(sample);
        }
        const uint64_t before = thread_cpu_time();
        pipeline.collect();
        collecting += thread_cpu_time() - before;
        std::this_thread::sleep_until(began +
                                      std::chrono::milliseconds(keeps_pace ? 250 * round : 0));
    }
    const Profile profile = pipeline.take();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    uint64_t whole = 0;
    for (const Profile::Stack &stack : profile.stacks) {
        whole += stack.end == PERFATTACH_STACK_COMPLETE ? stack.values[sample_count] : 0;
    }
    return {took.count(), static_cast<double>(collecting) / second,
            static_cast<double>(std::clock() - all_before) / CLOCKS_PER_SEC, sent, whole};
}

void measure(int most_kilobytes) {
    const std::vector<Recorded> recorded = record(most_kilobytes);
    const Outcome paced = replay(recorded, 20, true);
    const Outcome flat_out = replay(recorded, 100, false);
    const double limit = static_cast<double>(flat_out.whole) / flat_out.seconds;
    fmt::print("Stacks of up to {} KB\n"
               "  {} CPUs at {} Hz: {} of {} whole; the collector uses {:.1f}% of a CPU, and all "
               "threads {:.1f}%\n"
               "  flat out: {} of {} whole, at {:.0f} a second, which is {:.0f} Hz on {} CPUs; the "
               "collector alone could do {:.0f}\n",
               most_kilobytes, cpus, default_hz, paced.whole, paced.sent,
               100 * paced.collector_seconds / paced.seconds,
               100 * paced.all_seconds / paced.seconds, flat_out.whole, flat_out.sent, limit,
               limit / cpus, cpus, static_cast<double>(flat_out.sent) / flat_out.collector_seconds);
}

} // namespace
} // namespace bench

int main() try {
    perfattach::find_clock_offset();
    bench::measure(4);
    bench::measure(30);
    return 0;
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
