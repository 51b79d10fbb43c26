// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"

namespace perfattach {

// Settles, while a set first opens, what the machine and the caller's privileges allow. It asks the
// kernel nothing until the kernel has refused something, so an open that works costs no more.
class OpenFallbacks {
public:
    // Applies the options to the events, and sets aside those that cannot work.
    OpenFallbacks(Context &context, std::span<Group> groups);

    // Amends the recipes, so that another try can get further; or throws the reason for giving up.
    // False means that nothing is wrong with them: the refusal came from a race with a new thread.
    bool fall_back(GroupSpec &spec, const OpenRefused &refused);

    // Finds a group that the kernel would accept but never run.
    void check_size(GroupSpec &spec, const Binding &binding, pid_t thread);

    // Throws the most telling refusal if no event is left.
    void require_an_event() const;

private:
    void apply_sampling(GroupSpec &spec) const;
    void check_members(GroupSpec &spec);
    std::string lack_of_kernel_mode(const Event &event) const;
    bool drop_kernel_mode(const Event &event, const OpenRefused &refused);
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
