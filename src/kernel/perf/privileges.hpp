// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>

namespace perfattach {

// What decides whether the calling thread may use perf events.
class Privileges {
public:
    explicit Privileges(const Kernel &kernel);

    // Returns nullopt if the kernel has no perf events, or procfs is missing.
    std::optional<long> paranoid() const { return paranoid_; }
    bool is_filtered() const { return filtered_; }

    // Returns the privilege that this event needs and how to get it, or "" if the caller has it.
    std::string why_refused(const perf_event_attr &attr, Place place) const;

    // The same for a capability that is needed whatever the sysctl says.
    std::string why_no_admin(std::string_view activity) const;
    std::string why_no_perfmon(std::string_view activity) const;

private:
    bool has(int capability) const;
    // Returns why a capability that seems to have been granted has no effect, or "".
    std::string capability_caveat(int capability) const;

    std::optional<long> paranoid_;
    uint64_t effective_ = 0;
    uint64_t permitted_ = 0;
    uint64_t bounding_ = 0;
    bool filtered_ = false;
    bool in_user_namespace_ = false;
};

} // namespace perfattach
