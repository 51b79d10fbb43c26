// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/clock.hpp"
#include "runtimes/hotspot/vm_settings.hpp"

namespace perfattach {

inline constexpr std::string_view hotspot_runtime = "jvm";

// A VM is taken to need longer than this to free running code and to put other code in its place,
// where nothing shows whether it has.
inline constexpr uint64_t shortest_replacement = second / 20;

// When a VM has made a collection that can unload classes, and from 20 on free code.
struct Collections {
    void count(const VmSettings &settings, RemoteMemory &memory, uint64_t now) {
        uint32_t full = 0;
        if (memory.read(settings.full_collections, &full, sizeof full)) {
            const uint32_t sum = full + memory.get<uint32_t>(settings.cycles.value_or(0));
            last_at = std::exchange(total, sum) != sum || !settings.cycles ? now : last_at;
            counted_at = now;
        }
    }

    uint32_t total = 0;
    uint64_t counted_at = 0; // when the VM could last be read
    uint64_t last_at = 0;    // the last one began before this time
};

// A VM as it is read for one sample, some time after that was taken.
struct VmReading {
    // Call after reading something new: any time may have passed during the read.
    void catch_up() {
        now = clock();
        collections.count(settings, memory, now);
    }

    // Whether the sample can be of something that is known to have been in place from this time on.
    bool admits(uint64_t known_from) {
        const bool is_known = sampled_at >= known_from || is_still_waiting();
        is_too_late |= !is_known;
        return is_known;
    }

    bool has_exited() const { return collections.counted_at < sampled_at; }
    // Whether the VM has exited, and what was read at this time still held at the sample.
    bool has_exited_since(uint64_t read_at) const {
        return has_exited() && read_at + waited + shortest_replacement > sampled_at;
    }

    const VmLayout &layout;
    const VmSettings &settings;
    RemoteMemory &memory;
    Collections &collections;
    uint64_t sampled_at;
    std::function<uint64_t()> clock;
    // Whether the thread is in the same wait now, so that nothing on its stack can have been freed.
    std::function<bool()> is_still_waiting;
    uint64_t waited = 0; // for how long the thread had had the sample's stack
    size_t method_room = SIZE_MAX;
    uint64_t now = clock();
    bool is_too_late = false; // something was withheld, as it may have been replaced
};

} // namespace perfattach
