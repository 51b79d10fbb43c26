// SPDX-License-Identifier: MIT
// The subcommands, each with its flags. They return the exit status, or throw a Failure.
#pragma once

#include "cli/common/target.hpp"

#include <cstdint>

namespace perfattach::cli {

// Where a profile is written.
struct OutputOptions {
    std::optional<std::string> format;
    std::vector<std::string> paths;
};

struct TableOptions {
    std::optional<std::string> by;
    size_t rows = 0; // 0 is the default.
};

struct ProfileOptions {
    Target target{.cpus_imply_system = false};
    std::vector<std::string> events;
    uint64_t hz = 0;
    uint64_t period = 0;
    uint32_t flags = 0;  // perfattach_profiler_flag bits.
    uint32_t states = 0; // perfattach_thread_state bits.
    std::optional<std::string> source;
    uint32_t stack_bytes = 0;
    uint64_t memory = 0;
    std::optional<std::string> procfs;
    OutputOptions output;
};
int run_profile(const ProfileOptions &options);

struct TopOptions {
    ProfileOptions profile;
    TableOptions table;
    std::optional<std::chrono::nanoseconds> interval;
};
int run_top(const TopOptions &options);

struct ReportOptions {
    std::vector<std::string> files;
    OutputOptions output;
    TableOptions table;
    std::optional<std::string> callers;
    std::optional<std::string> callees;
};
int run_report(const ReportOptions &options);

struct DiffOptions {
    std::string before;
    std::string after;
    std::vector<std::string> outputs;
    TableOptions table;
    bool counts = false;
    bool json = false;
};
int run_diff(const DiffOptions &options);

struct StreamOptions {
    Target target;
    std::vector<std::string> events;
    uint64_t hz = 0;
    uint64_t period = 0;
    uint32_t more_fields = 0; // perfattach_field bits, besides the usual ones.
    bool unordered = false;
    uint64_t buffer_bytes = 0;
    bool json = false;
    std::optional<std::string> output;
};
int run_stream(const StreamOptions &options);

struct SymbolizeOptions {
    std::vector<std::string> addresses;
    pid_t pid = 0;
    std::optional<std::string> file;
    bool kernel = false;
    bool offsets = false;
    bool stack = false;
    bool no_lines = false;
    bool json = false;
};
int run_symbolize(const SymbolizeOptions &options);

struct AttachOptions {
    Target target{.cpus_imply_system = false};
    std::string object;
    std::vector<std::string> programs;
    std::vector<std::string> types;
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
