// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Defines a target, which FUZZ_TARGET=name chooses. An exception that escapes it is a finding.
#define FUZZ(name)                                                                                 \
    static void fuzz_##name(std::string_view input);                                               \
    static const bool name##_added = fuzz::add_target(#name, fuzz_##name);                         \
    static void fuzz_##name(std::string_view input)

namespace fuzz {

bool add_target(const char *name, void (*body)(std::string_view)) noexcept;

void require(bool holds);

perfattach::Fd file_with(std::string_view content);

// Makes or replaces a file below a folder that lasts as long as the program, and gives that folder.
std::string write_fixture(std::string_view path, std::string_view content);

// `count` ascending addresses, `step` apart.
std::vector<uint64_t> addresses_from(uint64_t first, uint64_t step, size_t count);

} // namespace fuzz
