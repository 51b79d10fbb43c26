// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/revocable_fd.hpp"
#include "set/group_spec.hpp"
#include <list>

namespace perfattach {

// A program on a tracepoint or probe.
//
// The kernel attaches such a program to the tracepoint itself. The program runs on every CPU,
// whether or not the event used to attach it is enabled. So it is attached through one extra event
// that never counts, and only while the set runs.
class TracingHook {
public:
    // Throws if the kernel would run the program outside the set's scope, or not at all.
    TracingHook(Context &context, const GroupSpec &spec, size_t index, BpfProgram program);

    const BpfProgram &program() const { return program_; }

    void arm();
    void disarm() { attachments_.clear(); }

private:
    void check_program() const;
    void check_scope() const;
    Fd attach_to(const perf_event_attr &attr) const;

    Context &context_;
    const GroupSpec &spec_;
    size_t index_;
    BpfProgram program_;
    std::list<RevocableFd> attachments_; // one for each of a probe's offsets
};

} // namespace perfattach
