// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/bpf/objects.hpp"

#include <map>

namespace perfattach {

// When a program on a tracepoint returns 0, the kernel hides that hit from every counter of the
// tracepoint, and keeps no account of it. This tells whether that can be happening.
class HiddenHits {
public:
    // Call it when a program has been put on a tracepoint. A descriptor needs less privilege than
    // an id, and this process's other sets learn of it even if it is gone by their next look.
    void note_attached(const BpfProgram &program, uint64_t tracepoint_id);
    // Whether any set of this process has attached one that may return 0, since the last
    // mark_seen().
    bool has_new_programs() const;
    bool has_new_program_on(uint64_t tracepoint_id) const;
    void mark_seen();

    // Whether the event's tracepoint has a program, anyone's, that may return 0. It allocates only
    // for a program that it has not seen.
    bool are_possible(const Kernel &kernel, const Fd &event);

private:
    std::map<uint32_t, bool> may_return_zero_; // by id
    uint64_t seen_until_ = 0;
};

} // namespace perfattach
