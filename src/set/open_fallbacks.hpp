// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"

namespace perfattach {

// A weak group does not fit on the PMU, so the set opens its events apart.
struct WeakGroupRefused : std::exception {
    explicit WeakGroupRefused(size_t first) : first_event(first) {}

    size_t first_event;
};

// Adapts the events to the machine and the caller's privileges when a set first opens. It probes
// the kernel only after a refusal, so a successful open costs nothing extra.
class OpenFallbacks {
public:
    // Applies the options to the events, and marks those that cannot work as unsupported.
    OpenFallbacks(Context &context, std::span<Group> groups);

    // Amends the group specs so that a retry can get further, or throws the reason for giving up.
    // Returns false if the specs are fine, and the refusal came from a race with a new thread.
    bool fall_back(GroupSpec &spec, const OpenRefused &refused);

    // Finds a group that the kernel would accept but never run.
    void check_size(GroupSpec &spec, const Binding &binding, pid_t thread);

    // Throws the most relevant refusal if no event is left.
    void require_an_event() const;

private:
    void apply_sampling(GroupSpec &spec) const;
    void check_members(GroupSpec &spec);
    std::string why_no_kernel_mode(const Event &event) const;
    bool has_exited(Place place) const;
    bool drop_kernel_mode(const Event &event, const OpenRefused &refused);
    bool ask_for_less(GroupSpec &spec, const OpenRefused &refused) const;
    bool exclude_guests(GroupSpec &spec, const OpenRefused &refused) const;
    static bool use_sysfs_encoding(GroupSpec &spec, const OpenRefused &refused);
    bool substitute_clock(GroupSpec &spec, size_t index, const Error &error) const;
    bool shrink_to_fit(GroupSpec &spec, const std::string &pmu, Place place);
    void mark_unsupported(GroupSpec &spec, size_t index, const Error &error) const;

    Context &context_;
    std::span<Group> groups_;
    // Why kernel mode was dropped, if it was.
    std::optional<Error> kernel_mode_refusal_;
};

} // namespace perfattach
