// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"

#include <perfattach/count.h>

#include <optional>

namespace perfattach {

// Specific causes of a short count, which its row does not show. Each replaces a generic message.
struct KnownCauses {
    std::optional<Error> mixed;
    std::optional<Error> partial;
    std::string starved;
    std::string idle;
};

// Returns why a count is missing or incomplete, with the remedy, or nullopt if it is complete. The
// row's event must be supported.
std::optional<Error> shortfall_of(const perf_set_count &row, const KnownCauses &known = {});

// The same, as "incomplete count of 'cycles': ...".
std::optional<Error> explain_count(std::string_view name, const perf_set_count &row,
                                   const KnownCauses &known);

} // namespace perfattach
