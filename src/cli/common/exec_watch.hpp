// SPDX-License-Identifier: MIT
#pragma once

#include "base/task_stat.hpp"
#include "cli/common/record_stream.hpp"

#include <map>

namespace perfattach::cli {

TaskStat stat_of(pid_t pid);

// Addresses are named some time after they were collected. Programs with fixed addresses overlap,
// so an exec in between would give one program the names of another. Times are on CLOCK_MONOTONIC.
class ExecWatch {
public:
    static uint64_t now();

    // Watches the processes that a set with these options counts. No address is from before the
    // first exec of `command`, if that is not 0.
    ExecWatch(perf_set_opts scope, pid_t command);

    // Reads the execs up to now.
    void update();
    // The time of the process's last exec that update() has seen or may have missed, or 0.
    uint64_t last_exec(pid_t pid) const;

private:
    RecordStream stream_;
    pid_t command_;
    std::map<pid_t, uint64_t> execs_;
    uint64_t last_loss_ = 0;
};

} // namespace perfattach::cli
