// SPDX-License-Identifier: MIT
// The subcommands, each with its flags. They return the exit status, or throw a Failure.
#pragma once

#include "target.hpp"

#include <cstdint>

namespace perfattach::cli {

struct StatOptions {
    Target target;
    std::vector<std::string> events;
    bool per_cpu = false;
    std::optional<std::chrono::nanoseconds> interval;
    bool json = false;
    std::optional<std::string> output;
};
int run_stat(const StatOptions &options);

struct AttachOptions {
    Target target;
    std::string object;
    std::vector<std::string> programs;
    std::optional<std::string> event;
    uint64_t hz = 99;
    uint64_t period = 0;
    uint64_t max_entries = 100;
};
int run_attach(const AttachOptions &options);

struct ListOptions {
    std::vector<std::string> filters;
    bool json = false;
};
int run_list(const ListOptions &options);

struct DoctorOptions {
    bool json = false;
};
int run_doctor(const DoctorOptions &options);

} // namespace perfattach::cli
