// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <string>

namespace perfattach {

// The first level of the top-down method, as formulas for the fractions of the pipeline's slots.
struct TopdownFormulas {
    std::string retiring;
    std::string bad_speculation;
    std::string frontend;
    std::string backend;
};

// Throws if this machine's CPU has none.
TopdownFormulas topdown_formulas(const Kernel &kernel);

} // namespace perfattach
