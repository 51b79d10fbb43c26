// SPDX-License-Identifier: MIT
#pragma once

#include <string>

namespace perfattach::cli {

// A table of the settings that decide what this process may do with perf events.
std::string machine_facts();

} // namespace perfattach::cli
