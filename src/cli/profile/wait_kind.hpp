// SPDX-License-Identifier: MIT
#pragma once

#include <perfattach/profile.h>

#include <span>
#include <string_view>

// What a blocked thread's frames, leaf first, say of its wait.
namespace perfattach::cli {

// Such as "futex", "disk", "socket" or "sleep"; or "other".
std::string_view wait_kind(std::span<const perfattach_frame> frames);

// The index of the innermost frame of the program's own code, or the number of frames. That is a
// frame of its executable, or else of a library, but not of a language's runtime or standard
// library.
size_t own_frame(std::span<const perfattach_frame> frames, std::string_view executable);

} // namespace perfattach::cli
