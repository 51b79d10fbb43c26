// SPDX-License-Identifier: MIT
#include "unwind/function_starts.hpp"

#include "unwind/cfi_table.hpp"

#include <algorithm>

namespace perfattach {

void find_function_starts(const Fd &fd, std::span<const uint64_t> addresses,
                          std::span<Symbol> symbols, size_t memory) {
    const auto is_named = [](const Symbol &symbol) { return !symbol.lines.empty(); };
    if (std::ranges::all_of(symbols, is_named)) {
        return;
    }
    const CodeFile file(fd);
    CfiTable table(file, CfiTable::Section::eh_frame, memory);
    for (size_t i = 0; i < symbols.size(); i++) {
        const auto function = is_named(symbols[i]) ? std::nullopt : table.find(addresses[i]);
        if (function && function->common) {
            symbols[i].offset = addresses[i] - function->start;
        }
    }
}

} // namespace perfattach
