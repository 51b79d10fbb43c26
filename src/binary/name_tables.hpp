// SPDX-License-Identifier: MIT
#pragma once

#include "binary/binary.hpp"
#include "binary/source_lines.hpp"
#include "binary/symbol_table.hpp"

namespace perfattach {

// The tables that name a binary's addresses, opened for any number of batches. Not thread-safe.
class NameTables {
public:
    // A runtime's tables may supply lines even without `source_lines`. It uses `memory` bytes, plus
    // 1 KiB for each address of a batch. `binary` must outlive this object.
    NameTables(const Binary &binary, bool source_lines, size_t memory);
    NameTables(const NameTables &) = delete;

    // Returns a symbol for each address; the addresses must be ascending. It builds indexes, which
    // speed up later batches, as far as memory() stays within `room`.
    std::vector<Symbol> name(std::span<const uint64_t> addresses, size_t room = 0);
    // What it holds between batches.
    size_t memory() const;

private:
    // The symbols of a stripped binary, from its .gnu_debugdata.
    struct MiniDebugInfo {
        MiniDebugInfo(const ElfFile &from, size_t memory);

        Fd fd;
        ElfFile elf;
        SymbolNames symbols;
    };

    const Binary &binary_;
    size_t memory_;
    ElfFile elf_;
    ElfFile debug_;
    ElfFile shared_;
    std::unique_ptr<RuntimeNames> runtime_;
    std::array<SymbolNames, 3> symbols_; // in order of precedence
    std::optional<MiniDebugInfo> mini_;
    bool wants_lines_;
    std::unique_ptr<SourceLines> lines_;
};

} // namespace perfattach
