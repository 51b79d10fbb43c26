// SPDX-License-Identifier: MIT
#include "cli/common/event_set.hpp"

#include "cli/common/text.hpp"

#include <algorithm>

namespace perfattach::cli {
namespace {

perf_set *open_events(const std::string &events, perf_set_opts options) {
    options.size = sizeof options;
    perf_set *set = nullptr;
    call(perf_set_open, events.c_str(), &options, &set);
    return set;
}

} // namespace

EventSet::EventSet(const std::string &events, perf_set_opts options)
    : EventSet(open_events(events, options)) {}

EventSet::EventSet(perf_set *set) : set_(set, perf_set_close) {
    events_.resize(info().events);
    call(perf_set_get_events, set, events_.data(), events_.size(), sizeof(perf_set_event));
}

void EventSet::attach(uint32_t event, int program_fd) {
    const perf_set_attach_opts options{.size = sizeof options, .event = event};
    call(perf_set_attach_bpf, set_.get(), program_fd, &options);
}

perf_set_info EventSet::info() const {
    perf_set_info result{};
    call(perf_set_get_info, set_.get(), &result, sizeof result);
    return result;
}

std::vector<perf_set_count> EventSet::read(Reader reader) {
    std::vector<perf_set_count> rows;
    for (;;) {
        const size_t capacity = std::max<size_t>(info().per_cpu_rows, events_.size());
        const bool grew = capacity > rows.size();
        rows.resize(capacity);
        try {
            rows.resize(call(reader, set_.get(), PERF_SET_ALL_GROUPS, rows.data(), rows.size(),
                             sizeof(perf_set_count)));
            return rows;
        } catch (const LibraryFailure &failure) {
            // The read itself may find a new CPU, and then needs more rows.
            if (failure.reason() != PERFATTACH_REASON_CAPACITY || !grew) {
                throw;
            }
        }
    }
}

EventSet::ThreadCounts EventSet::delta_per_thread() {
    ThreadCounts result;
    auto &[threads, counts] = result;
    for (;;) {
        // Threads may start between the two calls.
        threads.resize(std::max<size_t>(info().threads + 16, threads.size() * 2));
        counts.resize(threads.size() * events_.size());
        try {
            threads.resize(call(perf_set_delta_per_thread, set_.get(), threads.data(),
                                threads.size(), sizeof(perf_set_thread), counts.data(),
                                counts.size(), sizeof(perf_set_count)));
            counts.resize(threads.size() * events_.size());
            return result;
        } catch (const LibraryFailure &failure) {
            if (failure.reason() != PERFATTACH_REASON_CAPACITY) {
                throw;
            }
        }
    }
}

perfattach_error EventSet::explain(uint32_t event) {
    perfattach_error explanation{};
    call(perf_set_explain, set_.get(), event, &explanation);
    return explanation;
}

perf_set_opts set_options(const Target &target, pid_t pid) {
    perf_set_opts options{.pid = pid, .cpus = or_null(target.cpus)};
    if (target.kind() == Target::Kind::threads) {
        options.scope = PERF_SET_SCOPE_THREAD;
    } else if (target.is_task()) {
        options.scope = PERF_SET_SCOPE_PROCESS;
        options.flags |= target.no_inherit ? 0 : PERF_SET_CHILDREN;
        if (target.kind() == Target::Kind::command) {
            options.flags |= PERF_SET_START_ON_EXEC;
            options.program = target.command.front().c_str();
        }
    } else if (target.cgroup) {
        options.scope = PERF_SET_SCOPE_CGROUP;
        options.cgroup = target.cgroup->c_str();
    }
    return options;
}

} // namespace perfattach::cli
