// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

#include <functional>
#include <memory>

namespace perfattach {

// Opens a .dwo file by the path in its unit, which may be relative, or the binary's .dwp if the
// path is "". Returns an empty Fd if there is no such file.
using OpenSplitFile = std::function<Fd(std::string_view path)>;

// Files, lines and inlined calls from a file's DWARF.
class SourceLines {
public:
    virtual ~SourceLines() = default;

    // Adds to the addresses that have a name but no line. What it keeps for later batches may take
    // `room` bytes.
    virtual void add_to(Naming &naming, size_t room) = 0;
    virtual size_t memory() const = 0;
};

// `shared` is dwz's file, and may be empty. Both must outlive the result. Compressed DWARF that
// would take more than `memory` bytes is skipped.
std::unique_ptr<SourceLines> open_source_lines(const ElfFile &file, const ElfFile &shared,
                                               OpenSplitFile open_split, size_t memory);

} // namespace perfattach
