// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/procfs_view.hpp"

#include <map>

namespace perfattach {

// The threads that are in a profiler's scope now, each with its process. Not for namespace filters.
std::map<pid_t, pid_t> threads_in_scope(const ProfilerOptions &options, const ProcfsView &view);

} // namespace perfattach
