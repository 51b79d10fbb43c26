// SPDX-License-Identifier: MIT
#include "binary/definitions.hpp"

#include "base/text.hpp"
#include "binary/symbol_table.hpp"

namespace perfattach {
namespace {

// Whether `symbol` is the function, or a full clone such as "step.constprop.0.isra.0". A ".part" or
// ".cold" symbol is only a fragment that the function jumps to.
bool defines(std::string_view symbol, std::string_view function) {
    if (!symbol.starts_with(function) || symbol.size() == function.size()) {
        return symbol == function;
    }
    constexpr auto copies = std::to_array<std::string_view>(
        {"constprop", "isra", "lto_priv", "llvm", "__uniq", "specialized"});
    const auto is_copy = [&](std::string_view word) { return std::ranges::count(copies, word); };
    const std::vector<std::string_view> words = split(symbol.substr(function.size()), '.');
    return words.size() > 1 && words[0].empty() && is_copy(words[1]) &&
           std::all_of(words.begin() + 1, words.end(), [&](std::string_view word) {
               return is_copy(word) || word.find_first_not_of("0123456789") == word.npos;
           });
}

} // namespace

Definitions find_definitions(const ElfFile &file, std::string_view name) {
    Definitions found;
    for (const uint32_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
        for_each_function(file, type, [&](const Elf64_Sym &symbol, const SymbolTable &table) {
            const int kind = ELF64_ST_TYPE(symbol.st_info);
            if (kind != STT_NOTYPE && defines(table.name(symbol.st_name), name)) {
                found.addresses.insert(symbol.st_value);
                found.is_indirect |= kind == STT_GNU_IFUNC;
            }
        });
    }
    return found;
}

} // namespace perfattach
