// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/unwinder.hpp"

#include <sys/types.h>

#include <string_view>

namespace perfattach {

// One sample, from either source. It points into the source's buffer.
struct Sample {
    uint64_t time = 0; // CLOCK_MONOTONIC
    uint64_t period = 0;
    pid_t pid = 0;
    pid_t tid = 0;
    uint64_t precise_address = 0; // where a precise event happened, a little before the interrupt
    std::span<const uint64_t> kernel;
    UserState user{};
    bool has_registers = false;
    size_t chain_limit = max_chain_frames; // of user.chain
    uint64_t cgroup_id = 0;                // 0 if it is not known

    // Only BPF knows the rest; for the perf ring, `image` is 0 and the history has to tell.
    uint64_t image = 0;
    uint64_t layout = 0;
    uint64_t mount_namespace = 0;
    std::string_view comm;
};

// Copies what a sample points to, and makes it point to the copy. Its `comm` is not kept.
std::vector<uint64_t> detach(Sample &sample);

} // namespace perfattach
