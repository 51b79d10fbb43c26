// SPDX-License-Identifier: MIT
#pragma once

#include "cli/commands.hpp"
#include "cli/profile/view.hpp"

#include <perfattach/profiler.h>

namespace perfattach::cli {

// Owns a perfattach_profiler on the options' target. Errors are thrown as Failure.
class TargetProfiler {
public:
    // `command` is the process of the target's command, if it has one.
    TargetProfiler(const ProfileOptions &options, pid_t command, bool is_for_otlp);

    void start() { call(perfattach_profiler_start, profiler_.get()); }
    void stop() { call(perfattach_profiler_stop, profiler_.get()); }
    perfattach_profiler_info info();
    ProfileView take();

    // Whether a process of another procfs has ended. A Run cannot wait for that.
    bool has_lost_its_target() const;

private:
    const ProfileOptions &options_;
    std::unique_ptr<perfattach_profiler, decltype(&perfattach_profiler_close)> profiler_{
        nullptr, perfattach_profiler_close};
};

// What a Run is to wait for.
Target run_target(const ProfileOptions &options);

} // namespace perfattach::cli
