// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/bpf/objects.hpp"
#include "profiler/sources/bpf_programs.hpp"
#include "profiler/sources/periods.hpp"
#include "profiler/sources/source.hpp"
#include "profiler/sources/thread_clock.hpp"

#include <list>
#include <unordered_map>

namespace perfattach {

// Waits as the BPF programs see them: a hook samples those that end, and at each cut a task
// iterator visits every thread. The hooks are attached only between start() and stop().
class BpfWaits final : public WaitSource {
public:
    // What each followed thread costs, in the kernel and here.
    static constexpr size_t thread_memory = PROFILER_THREAD_BYTES + sizeof(profiler_exit) + 128;

    // Throws if the kernel lacks what the programs need.
    static void check_kernel(const Kernel &kernel);

    BpfWaits(const Kernel &kernel, const ProfilerOptions &options, BpfPrograms &programs,
             BpfPrograms::Sizes sizes, WaitPeriod period);

    uint64_t start() override;
    void stop() noexcept override;
    void describe(Profile &profile) override;

    // Returns the next record that found the ring full.
    std::optional<profiler_exit> take_exit() const;
    // Adjusts the period. If a cut or a preview is due, calls `use` with each of its records.
    void poll(const std::function<void(const profiler_sample &)> &use);
    // As SampleStream::preview_waits().
    void preview(const RawSample &sample);
    // Passes on the waits and totals in a record. `sample` has its task and stacks.
    void pass_on(const profiler_wall &wall, RawSample sample,
                 const SampleStream::Consumer &consume);

private:
    struct Followed {
        ThreadClock clock;
        uint64_t since; // tells it from an earlier thread with the same address
        uint64_t read_at = 0;
    };

    void attach_switch_hook();
    // A preview stops after a few records.
    void visit_threads(uint64_t time, bool is_preview,
                       const std::function<void(const profiler_sample &)> &use);
    WallClockPart totals_of(const profiler_totals &raw);

    const Kernel &kernel_;
    uint64_t clock_period_;
    profiler_state &state_;
    BpfPrograms::WallFds fds_;
    uint32_t most_threads_;
    WaitPeriod period_;
    MappedArray visited_;
    Fd iterator_link_;
    std::list<RevocableFd> hooks_;
    std::optional<Set> kprobe_;
    Fd task_event_;
    std::unordered_map<uint64_t, Followed> threads_;
    uint64_t started_at_ = 0;
    uint64_t last_cut_ = 0;
    uint64_t next_preview_at_ = 0;
    bool wants_preview_ = false;
};

} // namespace perfattach
