// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>

namespace perfattach {

struct Mount {
    std::string directory;
    std::string root; // the directory within the file system that is mounted there
};

// Returns the first mount of this file system type that has `option`, if one is given.
std::optional<Mount> find_mount(const Kernel &kernel, std::string_view type,
                                std::string_view option = {});

} // namespace perfattach
