// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include "profiler.h"

namespace perfattach {

// What a program's file says about the labels of its goroutines.
struct GoLabelLayout {
    enum class Kind : uint8_t { none, unknown_version, known };

    Kind kind = Kind::none; // none unless it is a Go program that can set labels
    profiler_go_hint hint{};
    // As it was linked. The constants include the text of string literals.
    uint64_t code_start = 0;
    uint64_t constants_start = 0;
    uint64_t constants_size = 0;
};

GoLabelLayout find_go_label_layout(const ElfFile &file);

} // namespace perfattach
