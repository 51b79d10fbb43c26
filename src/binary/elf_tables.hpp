// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include <elf.h>

#include <algorithm>

// Reads tables that can be too large for memory, an entry at a time, in their 64-bit form.
namespace perfattach {

// Several times what the largest real programs have. It bounds the time spent on one file.
constexpr uint64_t most_table_entries = uint64_t{1} << 24;

class SymbolTable {
public:
    SymbolTable(const ElfFile &file, const Section &table)
        : file_(file), table_(table), names_(file.linked(table)) {}

    uint64_t size() const {
        const size_t entry = file_.word_size() == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
        return std::min(table_.size / entry, most_table_entries);
    }

    Elf64_Sym operator[](uint64_t i) const {
        if (file_.word_size() == 8) {
            return file_.reader().get<Elf64_Sym>(table_.offset + (i * sizeof(Elf64_Sym)));
        }
        const auto s = file_.reader().get<Elf32_Sym>(table_.offset + (i * sizeof(Elf32_Sym)));
        return {s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size};
    }

    // Returns the name without any "@version" suffix.
    std::string name(uint32_t offset) const {
        if (!names_ || offset >= names_->size) {
            return {};
        }
        std::string name = file_.reader().text(names_->offset + offset);
        name.resize(std::min(name.find('@'), name.size()));
        return name;
    }

private:
    const ElfFile &file_;
    const Section &table_;
    const Section *names_;
};

// Visits the relocations that the dynamic linker applies to a 64-bit file, each with its section.
// With `only`, they are those of that section.
template <typename Visit>
void for_each_relocation(const ElfFile &file, Visit visit, const Section *only = nullptr) {
    uint64_t left = file.word_size() == 8 ? most_table_entries : 0;
    for (const Section &table : file.sections()) {
        if (table.type != SHT_RELA || (table.flags & SHF_ALLOC) == 0 || (only && &table != only)) {
            continue;
        }
        const uint64_t count = std::min(table.size / sizeof(Elf64_Rela), left);
        left -= count;
        for (uint64_t i = 0; i < count; i++) {
            visit(file.reader().get<Elf64_Rela>(table.offset + (i * sizeof(Elf64_Rela))), table);
        }
    }
}

} // namespace perfattach
