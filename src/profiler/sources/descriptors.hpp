// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sources/source.hpp"

namespace perfattach {

// Calls `open`, whose source takes `need` file descriptors for that many threads, or 0 if it has
// events only for CPUs. If there are too few, the error gives the limit that would do.
std::unique_ptr<SampleSource>
open_within_descriptors(const Kernel &kernel, size_t need, size_t threads,
                        const std::function<std::unique_ptr<SampleSource>()> &open);

} // namespace perfattach
