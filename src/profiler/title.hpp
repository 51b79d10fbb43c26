// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/options.hpp"
#include "profiler/procfs_view.hpp"

namespace perfattach {

// What a profiler samples, such as "process 42 (nginx)"; or the caller's own words.
std::string title_of(const ProfilerOptions &options, const ProcfsView &view);

} // namespace perfattach
