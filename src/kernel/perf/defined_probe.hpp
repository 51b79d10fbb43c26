// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/identity.hpp"
#include "kernel/kernel.hpp"
#include <vector>

namespace perfattach {

// A kprobe or uprobe that is defined in tracefs for the lifetime of this object.
//
// Only these probes can be inherited by new threads. For a probe that perf_event_open creates, the
// kernel rereads the path from the memory of the forking task, and fails the fork.
class DefinedProbe {
public:
    // `list` is "kprobe_events" or "uprobe_events". The places all count as one tracepoint.
    DefinedProbe(const Kernel &kernel, const char *list, bool on_return,
                 std::span<const std::string> places);
    DefinedProbe(const DefinedProbe &) = delete;
    // The probe's events must already be closed.
    ~DefinedProbe();

    uint64_t id() const { return id_; }
    // The text of its `format` file.
    std::string format() const;
    // Keeps some events open until just before the probe is removed.
    void hold(std::vector<Fd> events) { held_ = std::move(events); }
    size_t fds() const { return 1 + held_.size(); }

private:
    int write_line(std::string_view line) const;
    void remove_leftovers() const;

    Fd tracefs_;
    const char *list_;
    std::string removal_;
    uint64_t id_ = 0;
    std::vector<Fd> held_;
    ProcessMark owner_;
};

} // namespace perfattach
