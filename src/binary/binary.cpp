// SPDX-License-Identifier: MIT
#include "binary/binary.hpp"

#include "binary/debug_file.hpp"
#include "binary/go_layout.hpp"
#include "binary/go_names.hpp"
#include "binary/memory_file.hpp"
#include "binary/source_lines.hpp"
#include "binary/symbol_table.hpp"

#include <elf.h>
#include <sys/stat.h>

namespace perfattach {

std::shared_ptr<Binary> Binary::open(Fd file, const Fd &root, std::string_view path) {
    auto binary = std::make_shared<Binary>();
    binary->fd_ = std::move(file);
    binary->stamp_ = stamp_of(binary->fd_);
    const ElfFile elf(binary->fd_);
    if (!elf) {
        return nullptr;
    }
    binary->build_id_ = elf.build_id();
    binary->segments_ = elf.segments();
    // Where the bytes of two segments overlap, it is the code that gets sampled.
    std::ranges::stable_sort(binary->segments_, std::greater(), &Segment::is_code);
    // C brings an .eh_frame through the C linker, and a dynamic section through Go's own. So does
    // a PIE without C, but that imports nothing.
    const Section *imports = elf.section_of_type(SHT_GNU_verneed);
    binary->is_pure_go_ = is_go(elf) && !elf.section(".eh_frame") && !imports;
    DebugFile debug;
    if (!elf.section(".debug_info") || !elf.section_of_type(SHT_SYMTAB)) {
        debug = find_debug_file(elf, root, path);
    }
    binary->shared_dwarf_ = elf.section(".debug_info")
                                ? find_shared_dwarf(elf, root, path).fd
                                : find_shared_dwarf(ElfFile(debug.fd), root, debug.path).fd;
    binary->debug_file_ = std::move(debug.fd);
    return binary;
}

Binary::Stamp Binary::stamp_of(const Fd &file) {
    struct stat status{};
    fstat(file.get(), &status);
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::shared_ptr<Binary> Binary::vdso() {
    return open(copy_vdso(), Fd(), "");
}

std::optional<uint64_t> Binary::address_of(uint64_t file_offset) const {
    for (const Segment &segment : segments_) {
        if (file_offset - segment.offset < segment.size) {
            return file_offset - segment.offset + segment.address;
        }
    }
    return std::nullopt;
}

std::vector<Symbol> Binary::name(std::span<const uint64_t> addresses, bool source_lines,
                                 size_t memory) const {
    Naming naming(addresses, memory);
    const ElfFile elf(fd_);
    if (was_written() && (build_id_.empty() || elf.build_id() != build_id_)) {
        return naming.take();
    }
    const ElfFile debug(debug_file_);
    name_go_functions(elf, source_lines, naming);
    name_from_symbols(elf, SHT_SYMTAB, naming);
    name_from_symbols(debug, SHT_SYMTAB, naming);
    name_from_symbols(elf, SHT_DYNSYM, naming);
    name_plt_stubs(elf, naming);
    if (!naming.is_complete()) {
        const Fd mini_debug_info = inflate_mini_debug_info(elf, memory);
        name_from_symbols(ElfFile(mini_debug_info), SHT_SYMTAB, naming);
    }
    if (source_lines && !is_pure_go_) {
        add_source_lines(elf.section(".debug_info") ? elf : debug, ElfFile(shared_dwarf_), naming,
                         memory);
    }
    return naming.take();
}

} // namespace perfattach
