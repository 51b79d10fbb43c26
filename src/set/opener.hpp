// SPDX-License-Identifier: MIT
#pragma once

#include "set/open_fallbacks.hpp"

namespace perfattach {

// Opens groups on a moving target: threads that come and go, and CPUs that leave.
class Opener {
public:
    // Without a negotiator the recipes are final, and any refusal is an error.
    Opener(Context &context, Scratch &scratch, OpenFallbacks *fallbacks = nullptr)
        : context_(context), scratch_(scratch), fallbacks_(fallbacks) {}

    // Opens the groups everywhere, in place of the events that they have. False means that the
    // target has no thread left.
    bool open(std::span<Group> groups);

    // Opens a group on one CPU of a system or cgroup set. Empty if the CPU is leaving.
    Counters open_on_cpu(Group &group, const Binding &binding);

private:
    // Empty if a new thread got in the way.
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
