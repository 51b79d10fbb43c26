// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <perfattach/symbolizer.h>

#include <span>

namespace perfattach {

// One call's addresses, checked and copied.
struct NameRequest {
    static constexpr uint32_t known_flags = PERFATTACH_NAME_STACK | PERFATTACH_NAME_RETURNS;

    perfattach_address_space space;
    uint32_t flags;
    pid_t pid;
    std::string path;
    std::vector<uint64_t> addresses;

    static NameRequest from(const perfattach_name_opts &opts, std::span<const uint64_t> addresses);

    bool is_in_kernel(size_t index) const;
    // A return address may be the start of the next function or line, so its code is a byte
    // earlier.
    uint64_t code_address(size_t index) const;
};

// The answer: a location for each address, in the terms of a profile.
struct Names {
    std::vector<Profile::Mapping> mappings{1}; // the first is for addresses in no file
    std::vector<Profile::Location> locations;
    std::vector<Error> notes;
};

} // namespace perfattach
