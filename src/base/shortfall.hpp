// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"

#include <perfattach/count.h>

#include <optional>

namespace perfattach {

// What is known of a count beyond its row. Each takes the place of a general cause.
struct KnownCauses {
    std::optional<Error> mixed;
    std::optional<Error> partial;
    std::string starved;
    std::string idle;
};

// Returns why a count is missing or not whole, and the remedy; or nullopt if it is whole. The row
// is of a supported event.
std::optional<Error> shortfall_of(const perf_set_count &row, const KnownCauses &known = {});

// The same, as "incomplete count of 'cycles': ...".
std::optional<Error> explain_count(std::string_view name, const perf_set_count &row,
                                   const KnownCauses &known);

} // namespace perfattach
