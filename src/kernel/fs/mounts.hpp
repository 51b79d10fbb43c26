// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>

namespace perfattach {

struct Mount {
    std::string directory;
    std::string root; // the directory of the file system that is seen there
};

// The first mount of a file system of this type; if an option is given, only one that has it.
std::optional<Mount> find_mount(const Kernel &kernel, std::string_view type,
                                std::string_view option = {});

} // namespace perfattach
