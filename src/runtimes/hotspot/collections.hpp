// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/clock.hpp"
#include "runtimes/hotspot/vm_layout.hpp"

namespace perfattach {

// A VM is taken to need longer than this to free running code in the background, and to put other
// code in its place.
inline constexpr uint64_t shortest_replacement = second / 20;

// When a VM has collected garbage, which is when it unloads classes, and from 20 on frees code.
class Collections {
public:
    void count(const VmLayout &layout, RemoteMemory &memory, uint64_t now);

    // When the VM could last be read.
    uint64_t counted_at() const { return counted_at_; }
    // The last collection began before this time.
    uint64_t last_at() const { return last_at_; }
    // What is in the VM now has taken the place of nothing that was running after this time.
    uint64_t unchanged_from() const {
        return std::max(last_full_at_, last_at_ - std::min(last_at_, shortest_replacement));
    }

private:
    uint64_t heap_ = 0;
    std::array<uint32_t, 2> counts_{}; // of all, and of the full ones, whose field follows
    uint64_t counted_at_ = 0;
    uint64_t last_at_ = 0;
    uint64_t last_full_at_ = 0;
};

} // namespace perfattach
