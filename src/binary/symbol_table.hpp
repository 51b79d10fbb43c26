// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_tables.hpp"
#include "binary/range_cache.hpp"
#include "binary/text_cache.hpp"

namespace perfattach {

// A label without type or size, such as `_etext` or Arm's `$x`, is not a function.
inline bool is_function(const ElfFile &file, const Elf64_Sym &symbol) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && symbol.st_size > 0)) &&
           symbol.st_shndx < file.sections().size() &&
           (file.sections()[symbol.st_shndx].flags & SHF_EXECINSTR) != 0;
}

// Calls visit(symbol, table) for each function in the table of this type: SHT_SYMTAB or SHT_DYNSYM.
template <typename Visit>
void for_each_function(const ElfFile &file, uint32_t type, Visit visit) {
    const Section *section = file.section_of_type(type);
    if (!section) {
        return;
    }
    const SymbolTable table(file, *section);
    for (uint64_t i = 0, count = table.size(); i < count; i++) {
        if (const Elf64_Sym symbol = table[i]; is_function(file, symbol)) {
            visit(symbol, table);
        }
    }
}

// Names addresses from one symbol table. `file` must outlive this object.
class SymbolNames {
public:
    SymbolNames(const ElfFile &file, uint32_t type, size_t text_memory)
        : file_(file), type_(type), names_(text_memory) {}

    // Skips the addresses that already have a name. Its index may take `room` bytes.
    void name(Naming &naming, size_t room);
    size_t memory() const { return functions_.memory() + names_.memory(); }

private:
    struct Function {
        uint32_t name;
        bool has_size;
        bool is_local;
    };

    const ElfFile &file_;
    uint32_t type_;
    RangeCache<Function> functions_;
    TextCache names_;
};

// Names the stubs that call into other libraries, as "function@plt".
void name_plt_stubs(const ElfFile &file, Naming &naming);

} // namespace perfattach
