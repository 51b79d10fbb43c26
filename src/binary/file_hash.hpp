// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <string>
#include <string_view>

namespace perfattach {

// The 32 bytes of the digest, as FIPS 180-4 defines it.
std::string sha256(std::string_view bytes);

// OpenTelemetry's `htlhash`, which identifies a binary that has no build id. In hexadecimal.
std::string hash_of_head_and_tail(const Fd &file);

} // namespace perfattach
