// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/debug_file.hpp"
#include "binary/elf_file.hpp"
#include "binary/runtime_format.hpp"
#include "binary/symbol.hpp"
#include "kernel/fs/file_stamp.hpp"

#include <array>
#include <memory>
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
    std::optional<uint64_t> address_of(uint64_t file_offset) const;
    // Whether all of its code belongs to a runtime that manages its own stacks.
    bool has_only_managed_code() const {
        return has_only_runtime_code_ && runtime_->manages_stacks();
    }

    // Returns a symbol for each address; the addresses must be ascending. A runtime's tables may
    // supply lines even without `source_lines`. Uses `memory` bytes plus 1 KiB per address, and
    // keeps no tables between calls.
    std::vector<Symbol> name(std::span<const uint64_t> addresses, bool source_lines,
                             size_t memory) const;

private:
    Fd fd_;
    FileStamp stamp_;
    std::string path_;
    Fd root_;
    Rights rights_;
    std::vector<DebugFile> debug_files_;
    std::shared_ptr<Checksums> checksums_;
    Fd shared_dwarf_;
    std::string build_id_;
    std::vector<Segment> segments_;
    const RuntimeFormat *runtime_ = nullptr;
    bool has_only_runtime_code_ = false;
};

} // namespace perfattach
