// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/failure.hpp"

#include <perfattach/profile.h>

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
    std::vector<perfattach_frame> frames(uint32_t stack) const;
    std::vector<perfattach_label> labels(uint32_t stack) const;
    std::vector<perfattach_error> notes() const;

private:
    std::unique_ptr<perfattach_profile, decltype(&perfattach_profile_close)> profile_;
    perfattach_profile_info info_{};
    std::vector<perfattach_stack> stacks_;
};

} // namespace perfattach::cli
