// SPDX-License-Identifier: MIT
#pragma once

#include "binary/runtime_format.hpp"

namespace perfattach {

// The Go functions of a file, with their lines, from the runtime's own tables; or null.
std::unique_ptr<RuntimeNames> open_go_names(const ElfFile &file, size_t text_memory);

// False for C code in a Go program, unless the program's tables cannot be read.
bool may_be_go_code(const ElfFile &file, uint64_t address);

} // namespace perfattach
