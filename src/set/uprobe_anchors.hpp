// SPDX-License-Identifier: MIT
#pragma once

#include "set/group_spec.hpp"

namespace perfattach {

// The kernel keeps a uprobe in a process while a task there has an event for it. But at a context
// switch it swaps the inherited events of related tasks, so one task's exit can remove the probe
// from another process. This returns events that prevent that while they are open.
std::vector<Fd> anchor_uprobe(Context &context, uint64_t tracepoint_id);

} // namespace perfattach
