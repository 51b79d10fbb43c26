// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace perfattach::cli {

// The name of one perfattach_thread_state.
std::string_view thread_state_name(uint32_t state);
// From a list of names to their bits. `flag` is for the message.
uint32_t parse_states(const std::string &flag, const std::string &text);

} // namespace perfattach::cli
