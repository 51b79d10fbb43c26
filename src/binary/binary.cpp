// SPDX-License-Identifier: MIT
#include "binary/binary.hpp"

#include "binary/debug_file.hpp"
#include "binary/memory_file.hpp"
#include "binary/source_lines.hpp"
#include "binary/symbol_table.hpp"
#include "kernel/fs/root.hpp"

#include <elf.h>
#include <sys/stat.h>

namespace perfattach {

std::shared_ptr<Binary> Binary::open(Fd file, TargetRoot target_root, std::string_view path,
                                     std::shared_ptr<Checksums> checksums) {
    auto binary = std::make_shared<Binary>();
    binary->fd_ = std::move(file);
    binary->stamp_ = FileStamp::of(binary->fd_);
    const ElfFile elf(binary->fd_);
    if (!elf) {
        return nullptr;
    }
    binary->build_id_ = elf.build_id();
    binary->segments_ = elf.segments();
    // Where two segments overlap in the file, prefer the code segment, as only code is sampled.
    std::ranges::stable_sort(binary->segments_, std::greater(), &Segment::is_code);
    binary->runtime_ = find_runtime_format(elf);
    binary->has_only_runtime_code_ = binary->runtime_ && binary->runtime_->has_all_code_of(elf);
    if (!elf.section(".debug_info") || !elf.section_of_type(SHT_SYMTAB)) {
        binary->debug_files_ = find_debug_files(elf, target_root, path);
    }
    if (elf.section(".debug_info")) {
        binary->shared_dwarf_ = find_shared_dwarf(elf, target_root, path).fd;
    } else if (!binary->debug_files_.empty()) {
        const DebugFile &debug = binary->debug_files_.front();
        binary->shared_dwarf_ = find_shared_dwarf(ElfFile(debug.fd), target_root, debug.path).fd;
    }
    binary->checksums_ = checksums ? std::move(checksums) : std::make_shared<Checksums>();
    binary->path_ = path;
    binary->root_ = find_in_root(target_root.root, "/", target_root.rights);
    binary->rights_ = target_root.rights;
    return binary;
}

// The build id detects two writes within one clock tick, and tells a rename from a write that kept
// the mtime. It is not enough alone, as a linker can be told to give two programs the same id.
bool Binary::was_overwritten() const {
    const FileStamp now = FileStamp::of(fd_);
    return build_id_.empty() ? !now.has_contents_of(stamp_)
                             : now.size != stamp_.size || now.written != stamp_.written ||
                                   ElfFile(fd_).build_id() != build_id_;
}

std::shared_ptr<Binary> Binary::vdso() {
    return open(copy_vdso(), {Fd(), Rights()}, "");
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
    Naming naming(addresses, memory / 8);
    memory -= memory / 8;
    const ElfFile elf(fd_);
    const auto found = std::ranges::find_if(
        debug_files_, [&](const DebugFile &file) { return checksums_->matches(file); });
    const DebugFile none;
    const ElfFile debug((found != debug_files_.end() ? *found : none).fd);
    if (runtime_) {
        runtime_->name_functions(elf, naming);
    }
    name_from_symbols(elf, SHT_SYMTAB, naming);
    name_from_symbols(debug, SHT_SYMTAB, naming);
    name_from_symbols(elf, SHT_DYNSYM, naming);
    name_plt_stubs(elf, naming);
    if (!naming.is_complete()) {
        const Fd mini_debug_info = inflate_mini_debug_info(elf, memory);
        name_from_symbols(ElfFile(mini_debug_info), SHT_SYMTAB, naming);
    }
    if (source_lines && !has_only_runtime_code_) {
        const auto open_split = [&](std::string_view name) {
            const std::string path = name.empty() ? path_ + ".dwp"
                                     : name.starts_with('/')
                                         ? std::string(name)
                                         : directory_of(path_) + std::string(name);
            return open_in_root(root_, path, rights_);
        };
        add_source_lines(elf.section(".debug_info") ? elf : debug, ElfFile(shared_dwarf_),
                         open_split, naming, memory);
    }
    // Checked last, as the file may have been overwritten while it was read.
    return was_overwritten() ? std::vector<Symbol>(addresses.size()) : naming.take();
}

} // namespace perfattach
