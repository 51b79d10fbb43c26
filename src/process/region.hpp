// SPDX-License-Identifier: MIT
#pragma once

#include "binary/binary.hpp"
#include "binary/call_frame_info.hpp"

#include <memory>
#include <string>
#include <vector>

namespace perfattach {

// An open binary, shared by all who map it.
struct Module {
    Module(std::shared_ptr<Binary> file, size_t rule_memory)
        : binary(std::move(file)), rules(binary->fd(), rule_memory) {}

    const std::shared_ptr<Binary> binary;
    CallFrameInfo rules;
};

// A stretch of executable memory, as the kernel reports it.
struct Extent {
    uint64_t start = 0;
    uint64_t limit = 0;
    uint64_t file_offset = 0;
    uint64_t device = 0;
    uint64_t inode = 0; // 0 if no file is behind it
    std::string path;

    auto operator<=>(const Extent &) const = default;
    uint64_t offset_of(uint64_t address) const { return address - start + file_offset; }
    bool is_vdso() const { return inode == 0 && path == "[vdso]"; }
};

// An extent, with what names its code. Stacks keep it alive after its process has gone.
struct Region : Extent, std::enable_shared_from_this<Region> {
    explicit Region(Extent extent) : Extent(std::move(extent)) {}

    // When to look for its module: at its first frame, and never once that is settled.
    uint64_t seek_at = 0;
    std::shared_ptr<Module> module;
    // The process's perf map, for code that is in no binary.
    std::shared_ptr<const Fd> perf_map;
};

// The executable extents in the text of /proc/PID/maps.
std::vector<Extent> parse_maps(std::string_view text);

// The kernel marks the path of a file that is no longer there.
std::string_view without_deleted_mark(std::string_view path);

} // namespace perfattach
