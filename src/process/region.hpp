// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace perfattach {

class Module;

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

// One mapping of an extent. Stacks keep it alive after its process has exited.
struct Region : Extent, std::enable_shared_from_this<Region> {
    Region(Extent extent, uint64_t time) : Extent(std::move(extent)), mapped_at(time) {}

    uint64_t mapped_at; // or first seen
    bool replaces_file = false;
    std::atomic<bool> is_replaced = false; // something has been mapped over it

    // The rest belongs to Modules, under its lock.
    std::weak_ptr<Module> module;
    // Where its code is from, if it is a copy of a part of a file.
    std::shared_ptr<Region> origin;
    uint64_t retry_at = 0; // when to search again for a module, if it has none
};

// In ascending order.
using Regions = std::vector<std::shared_ptr<Region>>;
Region *region_at(const Regions &regions, uint64_t address);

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
