// SPDX-License-Identifier: MIT
#pragma once

#include "base/by_type.hpp"
#include "process/budget.hpp"
#include "unwind/rule_cache.hpp"

#include <sys/types.h>

#include <array>
#include <memory>
#include <optional>

namespace perfattach {

// One process between two execs, as far as its queued samples need it. It outlives its Process.
struct Image {
    Image(pid_t id, uint64_t time) : pid(id), began_at(time) {}

    // A runtime's state for this process. Only the worker that is resolving its samples may call.
    template <typename State>
    State &runtime_state() {
        auto *state = runtime_states.find<State>();
        return state ? *state : runtime_states.add(std::make_shared<State>());
    }

    const pid_t pid;
    const uint64_t began_at;                // its fork or exec, or 0 if that was not seen
    std::atomic<uint64_t> last_exit_at = 0; // of any of its threads, or its next exec
    // If set, every frame has a frame pointer, so only the top of each stack needs copying.
    std::atomic<bool> has_only_managed_code = false;
    // If set, its frames are named from its memory, which a wait may outlast.
    std::atomic<bool> needs_previews = false;
    // If set, it runs code for which BPF must capture more than the native stack.
    std::atomic<bool> needs_capture = false;
    std::atomic<uint32_t> native_stacks = 0; // that had no such code

    // Only the worker that is resolving this process's samples may use the rest.
    ByType runtime_states;
    uint64_t root_note_at = 0;
    // For each slot, the owner of the last OtherStack that was read, and when it may be read again.
    static constexpr size_t read_slots = 7;
    std::array<std::pair<uint64_t, uint64_t>, read_slots> other_stack_reads{};
    RuleCache generated_rules;
    uint64_t generated_rules_expire_at = 0;
    std::optional<Budget::Charge> generated_rules_charge;
};

} // namespace perfattach
