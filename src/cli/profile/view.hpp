// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/failure.hpp"

#include <perfattach/profile.h>

#include <deque>
#include <memory>
#include <vector>

namespace perfattach::cli {

// Owns a perfattach_profile. Errors are thrown as LibraryFailure.
class ProfileView {
public:
    explicit ProfileView(perfattach_profile *profile);

    const perfattach_profile *get() const { return profile_.get(); }
    const perfattach_profile_info &info() const { return info_; }
    const std::vector<perfattach_stack> &stacks() const { return stacks_; }
    const std::vector<perfattach_value_type> &value_types() const { return value_types_; }
    // The value that shares are of: the weight if the profile is weighted, and else the count.
    size_t main_value() const;
    // The values from this one on are those of further events.
    size_t first_other_value() const { return is_wall() ? 3 : 2; }
    bool is_wall() const { return (info_.flags & PERFATTACH_INFO_FLAG_WALL) != 0; }
    std::vector<uint64_t> values(uint32_t stack) const;
    std::vector<perfattach_frame> frames(uint32_t stack) const;
    std::vector<perfattach_label> labels(uint32_t stack) const;
    std::vector<perfattach_error> notes() const;

private:
    std::unique_ptr<perfattach_profile, decltype(&perfattach_profile_close)> profile_;
    perfattach_profile_info info_{};
    std::vector<perfattach_stack> stacks_;
    std::vector<perfattach_value_type> value_types_;
};

// Reads a file, or stdin for "-".
ProfileView read_profile(const std::string &path);
ProfileView merged(const std::deque<ProfileView> &profiles);

} // namespace perfattach::cli
