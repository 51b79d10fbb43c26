// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"
#include "report/string_table.hpp"

namespace perfattach {

struct PathPart {
    enum Role : uint8_t { thread, cut, frame };

    Role role;
    std::string_view name;
    FrameKind kind = FrameKind::native;
    bool is_of_perf_map = false; // JIT code that was sampled in a runtime of which nothing is known
};

// A profile's stacks as paths of names from the thread to the leaf, with equal paths merged. Paths
// of different states are not equal.
struct CallPaths {
    struct Path {
        std::u32string frames; // ids in `names`; as a string, it hashes and compares
        uint64_t value = 0;    // the weight in a weighted profile, and else the count
        ThreadState state = state_running;
        bool is_idle = false;
        uint64_t before = 0; // its value in the old profile of a comparison
    };

    // How a format writes a frame. Frames with the same spelling are merged.
    using Spelling = std::string (*)(const PathPart &part);

    CallPaths(const Profile &profile, Spelling spell);

    StringTable names;
    std::deque<Path> paths; // in the order of their first stacks
    uint64_t total = 0;
    uint64_t total_before = 0;
};

} // namespace perfattach
