// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

#include <string>

namespace perfattach::cli {

// A table of the labels with the most samples, after an empty line; or "" if there are no labels.
std::string hottest_labels(const ProfileView &profile);

} // namespace perfattach::cli
