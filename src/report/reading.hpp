// SPDX-License-Identifier: MIT
#pragma once

#include "profile/builder.hpp"

// From a file's bytes to a profile. The bytes are untrusted.
namespace perfattach {

// The name is for errors, and is the title of a profile that has none.
Profile parse_profile(std::string_view bytes, std::string_view name);
Profile read_profile(int fd, std::string_view name);

// Each sets the stacks and the event, and whatever else its format holds.
void read_pprof(std::string_view bytes, ProfileBuilder &builder);
void read_json(std::string_view text, ProfileBuilder &builder);
void read_folded(std::string_view text, ProfileBuilder &builder);

// The most value types of a file.
inline constexpr size_t most_value_types = 64;

// Sets the event, as the C API has it, and with it the value types.
void set_event(Profile &profile, const ValueType &event, bool is_wall);
// In a wall-clock profile, a stack's CPU time follows from its state.
Values values_in_file(const Profile::Stack &stack, uint64_t count, uint64_t weight, bool is_wall);

} // namespace perfattach
