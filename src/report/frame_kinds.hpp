// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <optional>

// How the formats spell a frame's kind and runtime.
namespace perfattach {

// Whether a language's runtime compiled or interprets it.
inline bool is_managed(FrameKind kind) {
    return kind == FrameKind::jit || kind == FrameKind::interpreted;
}

// "kernel", "native", "jit" or "interpreted".
std::string_view kind_name(FrameKind kind);
// A name that is not a managed kind's is native.
FrameKind user_kind_called(std::string_view name);

// Returns "" unless it is a short word, as the tags need.
std::string_view runtime_called(std::string_view name);

// For formats with no field for a kind. Managed code's file starts with a tag, such as
// "[jvm jit code]". The space in it tells it from a kernel module's "[name]".
std::string tagged_file(const Profile::Mapping &mapping, std::string_view file);
// Moves a tag from the mapping's file to its kind and runtime. Returns false if it has none.
bool take_tag(Profile::Mapping &mapping);

// What follows a name in folded stacks, such as "_[k]"; "" for a native frame.
std::string_view kind_suffix(FrameKind kind);
// Removes such a suffix from the name.
std::optional<FrameKind> take_kind_suffix(std::string_view &name);

} // namespace perfattach
