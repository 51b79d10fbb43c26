// SPDX-License-Identifier: MIT
#pragma once

#include "profile/builder.hpp"

#include <functional>
#include <span>

// What merging and comparing share.
namespace perfattach {

using Profiles = std::span<const Profile *const>;

bool is_same_type(const ValueType &a, const ValueType &b);

// What some profiles can be added up in. One with no stacks agrees with any.
class CommonMeasure {
public:
    // Throws if they measure different things.
    explicit CommonMeasure(Profiles profiles);

    void describe(Profile &profile) const;

    const Profile *model;
    bool has_weights = true;

private:
    void check(const Profile &profile);
};

// Copies a profile's stacks to the builder. `convert` sets the values of each one's copy, and one
// that is left with none is dropped.
void copy_stacks(
    const Profile &from, ProfileBuilder &to,
    const std::function<void(const Profile::Stack &original, Profile::Stack &copy)> &convert);

// Adds its times and losses, and keeps of its description what the sum's agrees with.
void add_accounts(Profile &sum, const Profile &profile, bool is_first);

} // namespace perfattach
