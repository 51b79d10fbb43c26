// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/vm_layout.hpp"

namespace perfattach {

// What a VM's flags mean for the reading of its frames.
struct VmSettings {
    // Call once the VM runs generated code.
    static VmSettings read(const VmLayout &layout, RemoteMemory &memory);

    // The address of the count of full collections.
    uint64_t full_collections = 0;
    // That of the count of collections that may unload code in the background. It is 0 if the
    // collector has none, and nullopt if it does not count them.
    std::optional<uint64_t> cycles;
    bool describes_all_code = false; // and not only calls and polls
};

} // namespace perfattach
