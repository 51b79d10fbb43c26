// SPDX-License-Identifier: MIT
// What a stack table gives up when it is full.
#include "profiler/sinks/stack_table.hpp"

#include <algorithm>

namespace perfattach {

// Labels can make every sample a stack of its own. Without them, those merge and lose no sample.
bool StackTable::make_room() {
    if (stack_memory_ <= allowance_ / 8 || stacks_.empty()) {
        return false;
    }
    const size_t before = stack_memory_;
    drop_rare_labels();
    if (before - stack_memory_ <= before / 32) {
        drop_rare_stacks();
    }
    charge_.set(memory());
    return true;
}

std::vector<StackTable::Stacks::iterator> StackTable::rarest(size_t one_in) {
    std::vector<Stacks::iterator> found;
    found.reserve(stacks_.size());
    for (auto stack = stacks_.begin(); stack != stacks_.end(); stack++) {
        found.push_back(stack);
    }
    const auto end = found.begin() + static_cast<ptrdiff_t>((found.size() + one_in - 1) / one_in);
    std::ranges::nth_element(found, end, {},
                             [](Stacks::iterator stack) { return rank_of(stack->second.values); });
    found.erase(end, found.end());
    return found;
}

// No insertion rehashes, as each follows an extraction.
void StackTable::drop_rare_labels() {
    for (const Stacks::iterator &stack : rarest(2)) {
        if (stack->first[labels_word] == 0) {
            continue;
        }
        labels_.lose(LabelTable::over_budget, stack->second.values[sample_count]);
        Stacks::node_type node = stacks_.extract(stack);
        node.key()[labels_word] = 0;
        if (const auto result = stacks_.insert(std::move(node)); !result.inserted) {
            stack_memory_ -= memory_of(result.node.key());
            result.position->second.add(result.node.mapped());
        }
    }
}

// Drops the rarest quarter, to make room for a stack that turns hot late. Tasks and frames stay.
void StackTable::drop_rare_stacks() {
    for (const Stacks::iterator &stack : rarest(4)) {
        const auto &[key, sums] = *stack;
        stack_memory_ -= memory_of(key);
        time_memory_ -= sums.times.size() * time_memory;
        reported_ -= sums.values[sample_count];
        lost_ += sums.values[sample_count];
        stacks_.erase(stack);
    }
}

} // namespace perfattach
