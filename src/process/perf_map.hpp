// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/symbol.hpp"

#include <sys/types.h>

#include <span>

// The /tmp/perf-PID.map files in which JITs name their code.
namespace perfattach {

// `root` is the process's root folder, `pid` its pid in its own namespace, and `owner` its user.
// Empty unless there is a regular file, inside that root, that belongs to that user or to root.
Fd open_perf_map(const Fd &root, pid_t pid, uid_t owner);

// A symbol for each of the addresses, which ascend. A later line wins over an earlier one.
std::vector<Symbol> name_from_perf_map(const Fd &map, std::span<const uint64_t> addresses);

} // namespace perfattach
