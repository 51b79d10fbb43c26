// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace perfattach {

// A range of executable memory, as the kernel reports it.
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

// One line of /proc/PID/maps.
struct MapsLine {
    Extent extent;
    bool is_code;
};
std::optional<MapsLine> parse_maps_line(std::string_view line);

// Visits the lines of a maps file until `visit` returns false. Returns false if the file is empty
// or unreadable.
bool for_each_mapping(const std::string &path, const std::function<bool(MapsLine &)> &visit);

// Strips the " (deleted)" that the kernel appends to the path of an unlinked file.
std::string_view without_deleted_mark(std::string_view path);

} // namespace perfattach
