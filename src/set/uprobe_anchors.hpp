// SPDX-License-Identifier: MIT
#pragma once

#include "set/group_spec.hpp"

namespace perfattach {

// The kernel keeps a uprobe in a process while some event of it belongs to a task there. But at a
// context switch it swaps the inherited events of related tasks, so that one task's exit can take
// the probe out of another. This opens events that prevent that, for as long as they are open.
std::vector<Fd> anchor_uprobe(Context &context, uint64_t tracepoint_id);

} // namespace perfattach
