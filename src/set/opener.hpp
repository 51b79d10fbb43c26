// SPDX-License-Identifier: MIT
#pragma once

#include "set/open_fallbacks.hpp"

namespace perfattach {

// Opens groups while threads start and exit, and CPUs go offline.
class Opener {
public:
    // Without `fallbacks` the group specs are final, and any refusal is an error.
    Opener(Context &context, Scratch &scratch, OpenFallbacks *fallbacks = nullptr)
        : context_(context), scratch_(scratch), fallbacks_(fallbacks) {}

    // Opens the groups on all bindings and threads, replacing their current events. Returns false
    // if the target has no thread left.
    bool open(std::span<Group> groups);

    // Opens a group on one CPU of a system or cgroup set. Returns empty Counters if the CPU is
    // going offline.
    Counters open_on_cpu(Group &group, const Binding &binding);
    // Gives the group new events on one thread only. It has none if the thread has exited.
    void open_on_thread(Group &group, pid_t thread);

private:
    // Returns nullopt after a race with a new thread.
    std::optional<std::vector<NewCounters>> open_group(Group &group,
                                                       const std::vector<pid_t> &threads);
    std::vector<NewCounters> open_everywhere(Group &group, const std::vector<pid_t> &threads);
    Counters open_at(Group &group, const Binding &binding, pid_t thread);
    bool is_place_unavailable(Group &group, const OpenRefused &refused) const;
    Error explain(const GroupSpec &spec, const OpenRefused &refused) const;

    Context &context_;
    Scratch &scratch_;
    OpenFallbacks *fallbacks_;
};

} // namespace perfattach
