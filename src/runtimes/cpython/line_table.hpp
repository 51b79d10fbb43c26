// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace perfattach {

// Looks up a 2-byte unit of bytecode in a co_linetable. Returns 0 for an instruction that has no
// line, and nullopt if the table ends before it.
std::optional<uint32_t> python_line_at(std::string_view table, uint32_t first_line, uint64_t unit);

} // namespace perfattach
