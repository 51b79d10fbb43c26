// SPDX-License-Identifier: MIT
#include "binary/exports.hpp"

#include "binary/elf_tables.hpp"

#include <libelf.h>

namespace perfattach {
namespace {

std::optional<Elf64_Sym> definition_at(const SymbolTable &table, uint64_t index,
                                       std::string_view name) {
    const Elf64_Sym symbol = index < table.size() ? table[index] : Elf64_Sym();
    return symbol.st_shndx != SHN_UNDEF && table.name(symbol.st_name) == name
               ? std::optional(symbol)
               : std::nullopt;
}

std::optional<Elf64_Sym> search_table(const ElfFile &file, uint32_t type, std::string_view name,
                                      uint64_t least_size = 0) {
    const Section *section = file.section_of_type(type);
    if (!section || file.word_size() != 8) {
        return std::nullopt;
    }
    const SymbolTable table(file, *section);
    for (uint64_t i = 0; i < table.size(); i++) {
        if (const auto symbol =
                table[i].st_size >= least_size ? definition_at(table, i, name) : std::nullopt) {
            return symbol;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<Elf64_Sym> find_export(const ElfFile &file, const char *name) {
    const Section *hashes = file.section_of_type(SHT_GNU_HASH);
    const Section *symbols = file.section_of_type(SHT_DYNSYM);
    if (!hashes || !symbols || file.word_size() != 8) {
        return search_table(file, SHT_DYNSYM, name);
    }
    const auto word = [&](uint64_t index) -> uint64_t {
        return file.reader().get<uint32_t>(hashes->offset + (4 * index));
    };
    const uint64_t bucket_count = word(0);
    const uint64_t first_symbol = word(1);
    const uint64_t buckets = 4 + (2 * word(2));
    const uint32_t hash = elf_gnu_hash(name);
    const uint64_t first = bucket_count != 0 ? word(buckets + (hash % bucket_count)) : 0;
    const SymbolTable table(file, *symbols);
    // A chain has the hashes of its symbols, and the low bit marks the last.
    for (uint64_t i = first; i != 0 && i >= first_symbol && i < table.size(); i++) {
        const uint64_t entry = word(buckets + bucket_count + i - first_symbol);
        if (const auto symbol =
                (entry | 1) == (hash | 1) ? definition_at(table, i, name) : std::nullopt;
            symbol || (entry & 1) != 0) {
            return symbol;
        }
    }
    return std::nullopt;
}

std::optional<Elf64_Sym> find_symbol(const ElfFile &file, std::string_view name,
                                     uint64_t least_size) {
    return search_table(file, SHT_SYMTAB, name, least_size);
}

} // namespace perfattach
