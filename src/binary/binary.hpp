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

// One executable or library of another process, with its separate debug file. Whatever is in the
// files, the worst that comes of it is missing names. The const methods may run at the same time.
class Binary {
public:
    // Null unless it is an ELF file. `path` is where it lies below its process's root, which is
    // kept for finding split DWARF. Debug files are opened now, while they can be reached.
    static std::shared_ptr<Binary> open(Fd file, TargetRoot target_root, std::string_view path,
                                        std::shared_ptr<Checksums> checksums = {});

    // The calling process's vDSO, which is that of every process with the same word size.
    static std::shared_ptr<Binary> vdso();

    const Fd &fd() const { return fd_; }
    // Copying over a file keeps its inode, so what is open can come to hold another program.
    bool was_overwritten() const;
    const std::string &path() const { return path_; }
    const FileStamp &stamp() const { return stamp_; }
    // In hexadecimal, or "".
    const std::string &build_id() const { return build_id_; }
    // The address that the file's own tables use for a place in it.
    std::optional<uint64_t> address_of(uint64_t file_offset) const;
    // Whether a runtime that manages stacks has made all of its code.
    bool has_only_managed_code() const {
        return has_only_runtime_code_ && runtime_->manages_stacks();
    }

    // A symbol for each of the addresses, which ascend. A runtime's tables may give source lines in
    // any case. It keeps no tables between calls, and uses `memory` bytes meanwhile, and 1 KiB for
    // each address.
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
