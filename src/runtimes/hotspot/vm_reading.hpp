// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/clock.hpp"
#include "runtimes/hotspot/vm_layout.hpp"

namespace perfattach {

inline constexpr std::string_view hotspot_runtime = "jvm";

// A VM is taken to need longer than this to free running code in the background, and to put other
// code in its place.
inline constexpr uint64_t shortest_replacement = second / 20;

// When a VM has collected garbage, which is when it unloads classes, and from 20 on frees code.
class Collections {
public:
    // Call before each sample.
    void update(const VmLayout &layout, RemoteMemory &memory, uint64_t sampled_at, uint64_t now) {
        // The count of full collections follows that of all.
        std::array<uint32_t, 2> counts{};
        if (counted_at_ >= sampled_at ||
            !memory.read(memory.get(layout.java_heap_address) + layout.collections, &counts,
                         sizeof counts)) {
            return;
        }
        const bool is_first = std::exchange(counted_at_, now) == 0 && counts[0] != 0;
        last_at_ = is_first || counts[0] != counts_[0] ? now : last_at_;
        last_full_at_ = is_first || counts[1] != counts_[1] ? now : last_full_at_;
        counts_ = counts;
    }

    // The last collection began before this time.
    uint64_t last_at() const { return last_at_; }
    // What is in the VM now has taken the place of nothing that was running after this time.
    uint64_t unchanged_from() const {
        return std::max(last_full_at_, last_at_ - std::min(last_at_, shortest_replacement));
    }
    // Whether the VM could not be read for this sample, as when it has exited.
    bool is_gone(uint64_t sampled_at) const { return counted_at_ < sampled_at; }

private:
    std::array<uint32_t, 2> counts_{};
    uint64_t counted_at_ = 0;
    uint64_t last_at_ = 0;
    uint64_t last_full_at_ = 0;
};

// A VM as it is read for one sample, some time after that was taken.
struct VmReading {
    // Whether the sample can be of something that is known to have been in place from this time on.
    bool admits(uint64_t known_from) {
        const bool is_known = sampled_at >= known_from || is_still_waiting();
        is_too_late |= !is_known;
        return is_known;
    }

    // Whether what was read at this time may stand in for a VM that has exited.
    bool is_last_word(uint64_t read_at) const {
        return collections.is_gone(sampled_at) && sampled_at - read_at < shortest_replacement;
    }

    const VmLayout &layout;
    RemoteMemory &memory;
    const Collections &collections;
    uint64_t sampled_at;
    uint64_t now;
    // Whether the thread is in the same wait now, so that nothing on its stack can have been freed.
    std::function<bool()> is_still_waiting;
    bool is_too_late = false; // something was withheld, as it may have been replaced
};

} // namespace perfattach
