// SPDX-License-Identifier: MIT
#pragma once

#include "meter/sums.hpp"

#include <perfattach/snapshot.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace perfattach {

// Shared by a meter and its snapshots, so that a read copies no strings.
struct CgroupName {
    uint64_t id = 0;
    std::string path;
    std::string container_id;
};

// A perfattach_snapshot.
struct Snapshot {
    struct Member {
        std::shared_ptr<const CgroupName> name;
        uint32_t flags = 0;
    };

    mutable std::mutex mutex;
    perfattach_snapshot_info info{};
    std::vector<Member> cgroups;
    Sums sums;
};

} // namespace perfattach
