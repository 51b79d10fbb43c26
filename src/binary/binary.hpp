// SPDX-License-Identifier: MIT
#pragma once

#include "base/by_type.hpp"
#include "base/fd.hpp"
#include "binary/debug_file.hpp"
#include "binary/elf_file.hpp"
#include "binary/runtime_format.hpp"
#include "binary/symbol.hpp"
#include "kernel/fs/file_stamp.hpp"

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

namespace perfattach {

// An executable or library of another process, with its separate debug file. Malformed files cause
// only missing names. The const methods may run concurrently.
class Binary {
public:
    // Returns null unless `file` is an ELF file. `path` is relative to the process's root, which is
    // kept for finding split DWARF. Debug files are opened now, while they are reachable.
    static std::shared_ptr<Binary> open(Fd file, TargetRoot target_root, std::string_view path,
                                        std::shared_ptr<Checksums> checksums = {});

    // Returns the calling process's vDSO, which is the same in every process of the same word size.
    static std::shared_ptr<Binary> vdso();

    const Fd &fd() const { return fd_; }
    // Copying over a file keeps its inode, so the open file may now hold another program.
    bool was_overwritten() const;
    const std::string &path() const { return path_; }
    const FileStamp &stamp() const { return stamp_; }
    // In hexadecimal, or "".
    const std::string &build_id() const { return build_id_; }
    // Converts a file offset to the virtual address that the file's own tables use.
    std::optional<uint64_t> address_of(uint64_t file_offset) const {
        for (const Segment &segment : segments_) {
            if (file_offset - segment.offset < segment.size) {
                return file_offset - segment.offset + segment.address;
            }
        }
        return std::nullopt;
    }
    std::optional<uint64_t> file_offset(uint64_t address) const;
    // Whether all of its code belongs to a runtime that manages its own stacks.
    bool has_only_managed_code() const {
        return has_only_runtime_code_ && runtime_->manages_stacks();
    }

    bool has_only_runtime_code() const { return has_only_runtime_code_; }
    const RuntimeFormat *runtime() const { return runtime_; }

    // What a runtime has learnt from the file. The first call makes it, from an ElfFile.
    template <typename Facts>
    const Facts &facts() const {
        std::unique_lock lock(facts_mutex_);
        if (const auto *known = facts_.find<Facts>()) {
            return *known;
        }
        lock.unlock();
        const auto made = std::make_shared<Facts>(ElfFile(fd_));
        lock.lock();
        return facts_.add(made);
    }

    // Each of these may be an empty Fd. Finding the debug file may take a checksum.
    const Fd &debug_file() const;
    const Fd &shared_dwarf() const { return shared_dwarf_; }
    // As an OpenSplitFile.
    Fd open_split_dwarf(std::string_view name) const;

private:
    Fd fd_;
    FileStamp stamp_;
    bool is_old_ = false; // its last change was more than a clock tick before the open
    std::string path_;
    Fd root_;
    Rights rights_;
    std::vector<DebugFile> debug_files_;
    std::shared_ptr<Checksums> checksums_;
    Fd no_file_;
    Fd shared_dwarf_;
    std::string build_id_;
    std::vector<Segment> segments_;
    const RuntimeFormat *runtime_ = nullptr;
    bool has_only_runtime_code_ = false;
    mutable std::mutex facts_mutex_;
    mutable ByType facts_;
};

} // namespace perfattach
