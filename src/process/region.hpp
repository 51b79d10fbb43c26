// SPDX-License-Identifier: MIT
#pragma once

#include "binary/mappings.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace perfattach {

class Module;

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
Region *region_at(std::span<const std::shared_ptr<Region>> regions, uint64_t address);
// Whether it is in no file, and not the kernel's.
bool is_generated_code(const Extent &extent);

} // namespace perfattach
