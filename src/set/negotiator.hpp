// SPDX-License-Identifier: MIT
#pragma once

#include "set/group.hpp"

namespace perfattach {

// Settles, while a set first opens, what the machine and the caller's privileges allow. It asks the
// kernel nothing until the kernel has refused something, so an open that works costs no more.
class Negotiator {
public:
    // Applies the options to the events, and sets aside those that cannot work.
    Negotiator(Context &context, std::span<Group> groups);

    // Amends the recipes, so that another try can get further; or throws the reason for giving up.
    // False means that nothing is wrong with them: the refusal came from a race with a new thread.
    bool concede(Recipe &recipe, const OpenRefused &refused);

    // Finds a group that the kernel would accept but never run.
    void check_size(Recipe &recipe, const Spot &spot, pid_t thread);

    // Throws the most telling refusal if no event is left.
    void require_an_event() const;

private:
    void apply_sampling(Recipe &recipe) const;
    void screen(Recipe &recipe);
    std::string lack_of_kernel_mode(const Event &event) const;
    bool drop_kernel_mode(const Event &event, const OpenRefused &refused);
    bool exclude_guests(Recipe &recipe, const OpenRefused &refused) const;
    static bool use_sysfs_encoding(Recipe &recipe, const OpenRefused &refused);
    bool substitute_clock(Recipe &recipe, size_t index, const Error &error) const;
    bool shrink_to_fit(Recipe &recipe, const std::string &pmu, Place place);
    void give_up_on(Recipe &recipe, size_t index, const Error &error) const;

    Context &context_;
    std::span<Group> groups_;
    // Why kernel mode was dropped, if it was.
    std::optional<Error> kernel_mode_refusal_;
};

} // namespace perfattach
