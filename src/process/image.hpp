// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/rule_cache.hpp"
#include "process/budget.hpp"

#include <sys/types.h>

#include <memory>
#include <optional>

namespace perfattach {

class PerfMap;

// One process between two execs, as far as its queued samples need it. It outlives its Process.
struct Image {
    Image(pid_t id, uint64_t time) : pid(id), began_at(time) {}

    const pid_t pid;
    const uint64_t began_at;                // its fork or exec, or 0 if that was not seen
    std::atomic<uint64_t> last_exit_at = 0; // of any of its threads, or its next exec
    std::atomic<bool> is_pure_go = false; // it has no other code, so all frames have frame pointers

    // These belong to the one worker that has its samples.
    std::weak_ptr<PerfMap> perf_map;
    uint64_t perf_map_seek_at = 0;
    uint64_t root_note_at = 0;
    // What was last read of its stacks, and when that may be read again.
    static constexpr size_t read_slots = 7;
    std::array<std::pair<uint64_t, uint64_t>, read_slots> other_stack_reads{};
    RuleCache generated_rules;
    uint64_t generated_rules_expire_at = 0;
    std::optional<Budget::Charge> generated_rules_charge;
};

} // namespace perfattach
