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

// An extent as it was mapped once. Stacks keep it alive after its process has gone.
struct Region : Extent, std::enable_shared_from_this<Region> {
    Region(Extent extent, uint64_t time) : Extent(std::move(extent)), mapped_at(time) {}

    uint64_t mapped_at; // or first seen
    bool replaces_file = false;
    std::atomic<bool> is_replaced = false; // something has been mapped over it

    // The rest belongs to Modules, under its lock.
    std::weak_ptr<Module> module;
    // Where its code is from, if it is a copy of a part of a file.
    std::shared_ptr<Region> origin;
    uint64_t retry_at = 0; // when to look for a module, if it has none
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

// Visits the lines of such a file until a visit returns false. False if it has none.
bool for_each_mapping(const std::string &path, const std::function<bool(MapsLine &)> &visit);

// The kernel marks the path of a file that is no longer there.
std::string_view without_deleted_mark(std::string_view path);

} // namespace perfattach
