// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/thread_files.hpp"
#include "profiler/options.hpp"
#include "stream/raw_sample.hpp"

namespace perfattach {

// Paces the tries to find a thread in one of its brief waits.
class BriefRetry {
public:
    // Returns false once it is time to give up. `arrivals` is from the thread's last totals.
    bool again(uint64_t arrivals);

private:
    uint64_t began_ = 0;
    uint64_t arrivals_ = 0;
    uint64_t changed_at_ = 0;
};

// Takes the stack of a blocked thread through procfs, without stopping the thread.
class PolledStack {
public:
    explicit PolledStack(const ProfilerOptions &options)
        : options_(options), words_((options.stack_bytes / sizeof(uint64_t)) + 1) {}

    // The thread was at `position` just after it had `totals`. The sample points into this object.
    RawSample take(const ThreadFiles &files, pid_t tid, ThreadFiles::Totals totals,
                   ThreadFiles::Position position);

private:
    // Both return the number of words.
    size_t copy(pid_t tid, uint64_t sp);
    size_t copy_while_blocked(const ThreadFiles &files, pid_t tid, ThreadFiles::Totals totals,
                              ThreadFiles::Position position);
    void read_kernel_names(const ThreadFiles &files, ThreadFiles::Position position);

    const ProfilerOptions &options_;
    std::vector<uint64_t> words_;
    std::vector<std::string> kernel_names_;
    uint64_t leaf_ = 0;
};

} // namespace perfattach
