// SPDX-License-Identifier: MIT
#include "binary/name_tables.hpp"

#include "binary/memory_file.hpp"

namespace perfattach {

NameTables::MiniDebugInfo::MiniDebugInfo(const ElfFile &from, size_t memory)
    : fd(inflate_mini_debug_info(from, memory)), elf(fd), symbols(elf, SHT_SYMTAB, memory / 16) {}

NameTables::NameTables(const Binary &binary, bool source_lines, size_t memory)
    : binary_(binary), memory_(memory), elf_(binary.fd()), debug_(binary.debug_file()),
      shared_(binary.shared_dwarf()),
      runtime_(binary.runtime() ? binary.runtime()->open_names(elf_, memory / 8) : nullptr),
      symbols_{{{elf_, SHT_SYMTAB, memory / 8},
                {debug_, SHT_SYMTAB, memory / 8},
                {elf_, SHT_DYNSYM, memory / 8}}},
      wants_lines_(source_lines && !binary.has_only_runtime_code() &&
                   (elf_.section(".debug_info") || debug_.section(".debug_info"))) {}

size_t NameTables::memory() const {
    size_t bytes =
        elf_.memory() + debug_.memory() + shared_.memory() + (runtime_ ? runtime_->memory() : 0) +
        (mini_ ? file_size(mini_->fd) + mini_->elf.memory() + mini_->symbols.memory() : 0) +
        (lines_ ? lines_->memory() : 0);
    for (const SymbolNames &symbols : symbols_) {
        bytes += symbols.memory();
    }
    return bytes;
}

std::vector<Symbol> NameTables::name(std::span<const uint64_t> addresses, size_t room) {
    const auto left = [&] { return room - std::min(room, memory()); };
    const size_t for_sections = memory_ - (memory_ / 8);
    Naming naming(addresses, memory_ / 8);
    if (runtime_) {
        runtime_->name(naming);
    }
    for (SymbolNames &symbols : symbols_) {
        symbols.name(naming, left());
    }
    name_plt_stubs(elf_, naming);
    if (!naming.is_complete()) {
        (mini_ ? *mini_ : mini_.emplace(elf_, for_sections)).symbols.name(naming, left());
    }
    if (room == 0) {
        mini_.reset();
    }
    if (wants_lines_ && !lines_) {
        lines_ = open_source_lines(
            elf_.section(".debug_info") ? elf_ : debug_, shared_,
            [this](std::string_view name) { return binary_.open_split_dwarf(name); }, for_sections);
    }
    if (lines_) {
        lines_->add_to(naming, room == 0 ? 0 : left() + lines_->memory());
    }
    // Checked last, as the file may have been overwritten while it was read.
    return binary_.was_overwritten() ? std::vector<Symbol>(addresses.size()) : naming.take();
}

} // namespace perfattach
