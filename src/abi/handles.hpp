// SPDX-License-Identifier: MIT
#pragma once

#include "abi/arguments.hpp"
#include "set/set.hpp"

struct perf_set : perfattach::Set {
    using Set::Set;
};
