// SPDX-License-Identifier: MIT
#include "cli/common/exec_watch.hpp"

#include <fmt/format.h>

#include <chrono>
#include <fstream>

namespace perfattach::cli {
namespace {

perf_set_opts on_all_cpus(const perf_set_opts &scope) {
    return {.flags = scope.flags & PERF_SET_CHILDREN,
            .scope = scope.scope,
            .pid = scope.pid,
            .cgroup = scope.cgroup};
}

} // namespace

TaskStat stat_of(pid_t pid) {
    std::string text;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), text, '\0');
    return TaskStat(text);
}

uint64_t ExecWatch::now() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ExecWatch::ExecWatch(perf_set_opts scope, pid_t command)
    : stream_("dummy:u", on_all_cpus(scope),
              {.flags = PERFATTACH_STREAM_UNORDERED,
               .fields = PERFATTACH_FIELD_TIME,
               .buffer_bytes = 64 << 10}),
      command_(command) {
    stream_.start();
}

void ExecWatch::update() {
    constexpr size_t most_processes = 1 << 16;
    const auto note = [&](std::span<const perfattach_record> records) {
        for (const perfattach_record &record : records) {
            if (record.kind != PERFATTACH_RECORD_EXEC || execs_.size() == most_processes) {
                execs_.clear();
                last_loss_ = now();
            } else if (record.pid == command_) {
                command_ = 0;
            } else {
                execs_[record.pid] = std::max(execs_[record.pid], record.time_ns);
            }
        }
    };
    while (stream_.read(note)) {
    }
}

uint64_t ExecWatch::last_exec(pid_t pid) const {
    const auto known = execs_.find(pid);
    return std::max(known != execs_.end() ? known->second : 0, last_loss_);
}

} // namespace perfattach::cli
