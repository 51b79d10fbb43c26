// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/bpf/objects.hpp"

#include <map>

namespace perfattach {

// When a program on a tracepoint returns 0, the kernel hides that hit from every counter of the
// tracepoint, and does not report it. This class detects whether that may be happening.
class HiddenHits {
public:
    // Call after attaching a program to a tracepoint. Reading it by file descriptor needs less
    // privilege than by id, and this process's other sets learn of it even if it is detached before
    // their next poll.
    void note_attached(const BpfProgram &program, uint64_t tracepoint_id);
    // Whether any set of this process has attached a program that may return 0 since the last
    // mark_seen().
    bool has_new_programs() const;
    bool has_new_program_on(uint64_t tracepoint_id) const;
    void mark_seen();

    // Whether the event's tracepoint has a program, from any process, that may return 0. Allocates
    // only for a program that it has not seen.
    bool are_possible(const Kernel &kernel, const Fd &event);

private:
    std::map<uint32_t, bool> may_return_zero_; // by id
    uint64_t seen_until_ = 0;
};

} // namespace perfattach
