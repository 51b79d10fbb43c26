// SPDX-License-Identifier: MIT
#pragma once

#include "base/out_array.hpp"
#include "profile/profile.hpp"

// What profiles and a symbolizer's results share.
namespace perfattach {

// Appends a frame for each of the location's lines, or one with no name.
void append_frames(std::span<const Profile::Mapping> mappings, const Profile::Location &location,
                   OutArray<perfattach_frame> &out);

// Returns their number.
int copy_notes(std::span<const Error> notes, perfattach_error *first, size_t capacity);

} // namespace perfattach
