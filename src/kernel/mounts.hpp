// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>

namespace perfattach {

// Where a file system of this type is first mounted; if an option is given, only one that has it.
std::optional<std::string> find_mount(const Kernel &kernel, std::string_view type,
                                      std::string_view option = {});

} // namespace perfattach
