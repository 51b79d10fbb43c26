// SPDX-License-Identifier: MIT
#include "binary/binary.hpp"

#include "binary/debug_file.hpp"
#include "binary/memory_file.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/root.hpp"

#include <elf.h>
#include <sys/stat.h>

namespace perfattach {

std::shared_ptr<Binary> Binary::open(Fd file, TargetRoot target_root, std::string_view path,
                                     std::shared_ptr<Checksums> checksums) {
    auto binary = std::make_shared<Binary>();
    binary->fd_ = std::move(file);
    binary->stamp_ = FileStamp::of(binary->fd_);
    const FileTime change(binary->stamp_.changed);
    binary->is_old_ = !change.is_in_future && change.latest < static_cast<int64_t>(monotonic_now());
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
    // A write that long after the last change would have moved the change time.
    if (is_old_ && now.changed == stamp_.changed && now.has_contents_of(stamp_)) {
        return false;
    }
    return build_id_.empty() ? !now.has_contents_of(stamp_)
                             : now.size != stamp_.size || now.written != stamp_.written ||
                                   ElfFile(fd_).build_id() != build_id_;
}

std::shared_ptr<Binary> Binary::vdso() {
    return open(copy_vdso(), {Fd(), Rights()}, "");
}

std::optional<uint64_t> Binary::file_offset(uint64_t address) const {
    return file_offset_in(segments_, address);
}

const Fd &Binary::debug_file() const {
    const auto found = std::ranges::find_if(
        debug_files_, [&](const DebugFile &file) { return checksums_->matches(file); });
    return found != debug_files_.end() ? found->fd : no_file_;
}

Fd Binary::open_split_dwarf(std::string_view name) const {
    const std::string path = name.empty()            ? path_ + ".dwp"
                             : name.starts_with('/') ? std::string(name)
                                                     : directory_of(path_) + std::string(name);
    return open_in_root(root_, path, rights_);
}

} // namespace perfattach
