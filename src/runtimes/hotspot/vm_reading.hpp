// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/collections.hpp"

namespace perfattach {

inline constexpr std::string_view hotspot_runtime = "jvm";

// A VM as it is read for one sample, some time after that was taken.
struct VmReading {
    // Call after reading something new: any time may have passed during the read.
    void catch_up() {
        now = clock();
        collections.count(layout, memory, now);
    }

    // Whether the sample can be of something that is known to have been in place from this time on.
    bool admits(uint64_t known_from) {
        const bool is_known = sampled_at >= known_from || is_still_waiting();
        is_too_late |= !is_known;
        return is_known;
    }

    bool has_exited() const { return collections.counted_at() < sampled_at; }
    // Whether the VM has exited, and what was read at this time still held at the sample.
    bool has_exited_since(uint64_t read_at) const {
        return has_exited() && read_at + waited + shortest_replacement > sampled_at;
    }

    const VmLayout &layout;
    RemoteMemory &memory;
    Collections &collections;
    uint64_t sampled_at;
    std::function<uint64_t()> clock;
    // Whether the thread is in the same wait now, so that nothing on its stack can have been freed.
    std::function<bool()> is_still_waiting;
    uint64_t waited = 0; // for how long the thread had had the sample's stack
    uint64_t now = clock();
    bool is_too_late = false; // something was withheld, as it may have been replaced
};

} // namespace perfattach
