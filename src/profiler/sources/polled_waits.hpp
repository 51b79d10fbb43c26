// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sources/polled_stack.hpp"
#include "profiler/sources/polled_thread.hpp"
#include "profiler/sources/source.hpp"

#include <deque>
#include <random>
#include <unordered_map>

namespace perfattach {

// Waits as an ordinary user can see them. At random times, a round of polls reads from procfs each
// thread that has switched since its last poll, so a thread that sleeps on costs nothing.
class PolledWaits final : public WaitSource {
public:
    PolledWaits(const Kernel &kernel, const ProfilerOptions &options, const ProcfsView &view,
                const Waker &waker);

    uint64_t start() override;
    void stop() noexcept override;
    void describe(Profile &profile) override;

    // Its rings, and about as much again for the records that are taken from them.
    size_t memory() const { return 2 * switches_.memory(); }
    void refresh() { switches_.rings().refresh(); }
    // Calls `drain_running` before it takes a stack, to keep all samples in time order.
    void drain(const SampleStream::Consumer &consume, const std::function<void()> &drain_running);

private:
    using Threads = std::unordered_map<pid_t, PolledThread>;

    Threads::iterator find_or_add(pid_t pid, pid_t tid);
    static void mark_due(pid_t tid, PolledThread &thread, std::deque<pid_t> &queue);
    std::string start_of_target() const;
    // Drains the switch records, and the samples of running threads.
    void catch_up();
    void add_listed_threads(uint64_t time);
    // Returns false if some are left at `deadline`.
    bool poll_queue(std::deque<pid_t> &queue, uint64_t gap, uint64_t deadline);
    void poll_round();
    // Returns false if the thread has gone. `gap` is the time that a short wait stands for.
    bool poll(pid_t tid, PolledThread &thread, uint64_t gap);
    // Returns the time of the last one, or 0.
    uint64_t apply_switches(pid_t tid, PolledThread &thread, uint64_t time);
    bool read_totals(pid_t tid, PolledThread &thread, uint64_t time) const;
    void cut(uint64_t time);
    void end_wait(pid_t tid, PolledThread &thread, uint64_t time, bool is_idle = false);
    void report(pid_t tid, PolledThread &thread, uint64_t time);
    void set_timer(uint64_t interval);

    const ProfilerOptions &options_;
    const ProcfsView &view_;
    SwitchFeed switches_;
    PolledStack stack_;
    Fd timer_;
    std::minstd_rand random_;
    size_t most_threads_;
    uint64_t usual_interval_;

    Threads threads_;
    // The threads that are due: those that have switched, and after them those that a cut, a gap or
    // the start has left without a stack.
    std::deque<pid_t> switched_;
    std::deque<pid_t> others_;
    std::string target_start_; // tells the target from a later task with its id
    const SampleStream::Consumer *consume_ = nullptr;
    const std::function<void()> *drain_running_ = nullptr;
    uint64_t last_round_ = 0;
    uint64_t next_round_ = UINT64_MAX;
    uint64_t interval_ = 0;
    uint64_t waits_ = 0;
    bool has_overflowed_ = false;
    bool was_refused_ = false;
};

} // namespace perfattach
