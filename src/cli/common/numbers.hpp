// SPDX-License-Identifier: MIT
// Numbers as people type them after a flag. A bad one is a usage error that names the flag.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

namespace perfattach::cli {

// A decimal number from 1 to `most`.
uint64_t parse_count(std::string_view flag, std::string_view text, uint64_t most);

// Process or thread ids with commas or white space between, as pgrep and pidof print them. Each is
// returned once.
std::vector<pid_t> parse_ids(std::string_view flag, std::string_view text);

// Bytes from 1 to `most`, such as 4096, 64K or 1.5GiB. Every unit is a power of 1,024.
uint64_t parse_size(std::string_view flag, std::string_view text, uint64_t most);

// A mount namespace's id: a number, "mnt:[NUMBER]" as readlink prints it, or a namespace's file.
uint64_t parse_mount_namespace(std::string_view flag, std::string_view text);

// A time from a millisecond to a year, such as 1.5 or 200ms. A bare number is in `default_unit`.
std::chrono::nanoseconds parse_time(std::string_view flag, std::string_view text,
                                    std::string_view default_unit);

} // namespace perfattach::cli
