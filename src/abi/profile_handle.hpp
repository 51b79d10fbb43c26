// SPDX-License-Identifier: MIT
#pragma once

#include "report/report.hpp"

#include <array>
#include <atomic>

struct perfattach_profile : perfattach::Profile {
    explicit perfattach_profile(Profile &&profile) : Profile(std::move(profile)) {}
    perfattach_profile(const perfattach_profile &) = delete;
    ~perfattach_profile() {
        for (const auto &text : rendered) {
            delete text.load();
        }
    }

    // Indexed by format, and each set once. Lock-free, so that a profile works in a forked child.
    mutable std::array<std::atomic<const std::string *>, perfattach::last_format + 1> rendered{};
};
