// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/clock.hpp"
#include "runtimes/hotspot/vm_layout.hpp"

namespace perfattach {

inline constexpr std::string_view hotspot_runtime = "jvm";

// A VM as it is read for one sample, some time after that was taken.
struct VmReading {
    // To free code and put other code in its place takes a VM a collection and a compilation. So
    // what is first read this soon after a sample is taken to have been there at the sample.
    static constexpr uint64_t longest_delay = second / 2;

    bool is_soon(uint64_t time) const { return time <= sampled_at + longest_delay; }

    const VmLayout &layout;
    RemoteMemory &memory;
    uint64_t sampled_at;
    uint64_t now;
    // Whether something was withheld, as it may have been replaced since the sample.
    bool is_too_late = false;
};

} // namespace perfattach
