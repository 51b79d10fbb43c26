// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct Elf;

namespace perfattach {

// An ELF file, read with read calls: a mapped file that gets truncated raises SIGBUS in the host.
class ElfFile {
public:
    // Throws unless the path is a regular file in ELF format.
    explicit ElfFile(const std::string &path);

    // The address of a function that this file defines, from its symtab or dynsym.
    std::optional<uint64_t> function_address(std::string_view name) const;

    // Where in the file an address is loaded from.
    std::optional<uint64_t> file_offset(uint64_t address) const;

private:
    Fd fd_;
    std::unique_ptr<Elf, int (*)(Elf *)> elf_;
};

} // namespace perfattach
