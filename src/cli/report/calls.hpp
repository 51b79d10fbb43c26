// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

namespace perfattach::cli {

enum class Calls : uint8_t { callers, callees };

// The direct callers or callees of a function, which is named in whole or by a unique part.
std::string calls_table(const ProfileView &profile, const std::string &function, Calls calls,
                        size_t most_rows);

} // namespace perfattach::cli
