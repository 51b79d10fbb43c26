// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "cli/common/child.hpp"
#include "cli/common/target.hpp"

#include <chrono>
#include <optional>
#include <vector>

namespace perfattach::cli {

// The time span of one measurement. It ends when the duration expires, the command exits, the
// last of the processes or threads exits, or a signal arrives. The constructor blocks those
// signals, so results are still printed.
class Run {
public:
    using Clock = std::chrono::steady_clock;

    // Forks and holds the target's command, if it has one.
    explicit Run(const Target &target);

    // The process to open events on, or 0 if the target is not a process or command.
    pid_t target_pid() const;

    // Starts the clock, and releases the command.
    void begin();
    // Releases the command, and starts the clock after `delay`. Returns false if the run is over.
    bool begin_after(std::chrono::nanoseconds delay);

    // Returns true when `since_begin` has come or `input` is readable, or false as soon as the run
    // is over.
    bool wait_until(std::chrono::nanoseconds since_begin, int input = -1);
    bool wait_for(int input) { return wait_until(std::chrono::nanoseconds::max(), input); }
    void wait() { wait_until(std::chrono::nanoseconds::max()); }

    std::chrono::nanoseconds elapsed() const { return Clock::now() - begin_; }
    std::optional<Child::Ending> command_ending() const;
    // Whether a signal has come, or with no command the target has ended.
    bool was_cut_short();

    // Terminates a command that outlasted the duration, waits for it, and returns our exit status.
    int finish();

private:
    enum class Woken : uint8_t { otherwise, by_input, by_exit };

    void watch_tasks();
    // Sleeps for at most `time`, and handles a signal.
    Woken sleep(std::chrono::nanoseconds time, int input = -1);
    void on_signal(int number, bool from_terminal);

    const Target &target_;
    std::optional<Child> child_;
    Fd signals_;
    // The tasks that are not known to have ended. All must end, so only the last is watched.
    std::vector<Fd> pidfds_;
    std::vector<Fd> thread_stats_;
    bool tasks_ended_ = false;
    Clock::time_point begin_;
    std::chrono::nanoseconds end_;
    bool signalled_ = false;
    bool timed_out_ = false;
};

} // namespace perfattach::cli
