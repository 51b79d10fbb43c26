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

    // Whether the VM has exited, so soon after this time that what was read then still holds.
    bool has_exited_since(uint64_t read_at) const {
        return collections.counted_at() < sampled_at && sampled_at - read_at < shortest_replacement;
    }

    const VmLayout &layout;
    RemoteMemory &memory;
    Collections &collections;
    uint64_t sampled_at;
    std::function<uint64_t()> clock;
    // Whether the thread is in the same wait now, so that nothing on its stack can have been freed.
    std::function<bool()> is_still_waiting;
    uint64_t now = clock();
    bool is_too_late = false; // something was withheld, as it may have been replaced
};

} // namespace perfattach
