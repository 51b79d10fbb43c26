// SPDX-License-Identifier: MIT
// What procfs says of the tasks that -p and -t list.
#pragma once

#include "cli/stat/reading.hpp"
#include "cli/stat/stat.hpp"

namespace perfattach::cli {

// The listed processes, without those that another one's set would count as well.
std::vector<pid_t> distinct_processes(const Target &target);

// Updates the process and name of `thread.tid`, unless it has gone.
void identify_thread(Place &thread);

} // namespace perfattach::cli
