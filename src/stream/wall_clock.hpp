// SPDX-License-Identifier: MIT
#pragma once

#include <perfattach/profile.h>

#include <array>
#include <cstdint>

// What the samples of a wall-clock profile carry besides stacks.
namespace perfattach {

enum ThreadState : uint8_t { state_running, state_runnable, state_blocked, state_count };

inline constexpr uint32_t all_state_bits = (1U << state_count) - 1;

// As a perfattach_thread_state.
constexpr uint32_t bit_of(ThreadState state) {
    return 1U << state;
}
static_assert(bit_of(state_running) == PERFATTACH_THREAD_RUNNING &&
              bit_of(state_runnable) == PERFATTACH_THREAD_RUNNABLE &&
              bit_of(state_blocked) == PERFATTACH_THREAD_BLOCKED);

// Nanoseconds, by ThreadState.
using StateTimes = std::array<uint64_t, state_count>;

struct WallClockPart {
    enum class Role : uint8_t {
        stack,
        // A polled wait comes in two parts: its stack, and then its values once it is over.
        wait_began,
        wait_ended,
        // No stack, but the thread's exact `times` since its last totals.
        totals,
        // Nothing but that the thread is about to be polled.
        polling,
        // The stack of a wait that goes on. It is only unwound, so that its runtime can be read
        // while the process is alive.
        preview,
    };

    Role role = Role::stack;
    ThreadState state = state_running;
    bool is_idle = false;          // the thread has not run since its last totals
    bool lacks_user_stack = false; // it could not be read
    uint64_t wait_id = 0;          // joins the two parts
    StateTimes times{};
    StateTimes periods{}; // the most that one of the thread's sampled stacks may be off by
    bool is_polled = false;
    bool is_last = false; // these totals end with the start of its exit, or its leaving the filter
};

} // namespace perfattach
