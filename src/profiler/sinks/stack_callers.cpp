// SPDX-License-Identifier: MIT
// Completes the stacks that go on in another stack, from later reads of that one.
#include "profiler/sinks/stack_table.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {

// Each switch point adds stacks until the take, so only the first few are kept separately for each
// owner.
std::optional<uint32_t> StackTable::index_of(SwitchPoint at) {
    constexpr size_t switch_memory = 512;
    const auto find_or_add = [&](size_t most) -> std::optional<uint32_t> {
        if (const auto known = switch_indices_.find(at); known != switch_indices_.end()) {
            return known->second;
        }
        if (callers_.size() >= most || !reserve(other_memory_, switch_memory)) {
            return std::nullopt;
        }
        callers_.emplace_back();
        return switch_indices_[at] = callers_.size() - 1;
    };
    const uint64_t owner = std::exchange(at.owner, 0);
    const auto of_any_owner = find_or_add(4096);
    at.owner = owner;
    if (!of_any_owner) {
        return std::nullopt;
    }
    const uint32_t index = find_or_add(64).value_or(*of_any_owner);
    callers_[index].of_any_owner = callers_[*of_any_owner].of_any_owner = *of_any_owner;
    return index;
}

// A read of the callers is confirmed once a later sample shows that the switch point is still in
// use.
void StackTable::add_callers(const SwitchPoint &at, uint64_t sampled_at,
                             std::span<const Frame> callers) noexcept {
    for (const uint64_t owner : {at.owner, uint64_t{0}}) {
        const auto known = switch_indices_.find({at.pid, at.code_address, at.position, owner});
        if (known == switch_indices_.end()) {
            continue;
        }
        Callers &found = callers_[known->second];
        if (found.read_at != 0 && found.read_at < sampled_at) {
            found.confirm();
        }
        if (found.read_at != 0 || callers.empty()) {
            continue;
        }
        try {
            key_.clear();
            found.differ |= !std::ranges::all_of(
                callers, [&](const Frame &frame) { return append_frame(frame, false); });
            found.unconfirmed = key_;
            found.read_at = monotonic_now();
        } catch (const std::bad_alloc &) {
            found.differ = true;
        }
    }
}

void StackTable::Callers::confirm() noexcept {
    if (reads++ == 0) {
        frames.swap(unconfirmed);
    } else {
        differ |= frames != unconfirmed;
        frames.erase(std::ranges::mismatch(frames, unconfirmed).in1, frames.end());
    }
    read_at = 0;
}

// Extends each stack that is cut at a switch point with the callers on which all reads agree, if
// there were enough reads.
void StackTable::join_callers() {
    constexpr uint32_t fewest_reads = 8;
    std::vector<decltype(stacks_)::node_type> cut;
    for (auto next = stacks_.begin(); next != stacks_.end() && !callers_.empty();) {
        if (const auto stack = next++; Traits::of(stack->first).switch_point != 0) {
            cut.push_back(stacks_.extract(stack));
        }
    }
    for (auto &stack : cut) {
        Key &key = stack.key();
        const Callers &own = callers_[Traits::of(key).switch_point - 1];
        const Callers &callers = own.reads >= fewest_reads ? own : callers_[own.of_any_owner];
        const bool is_known = callers.reads >= fewest_reads;
        key[1] = Traits{is_known && !callers.differ ? PERFATTACH_STACK_COMPLETE
                                                    : PERFATTACH_STACK_CUT_OTHER_STACK}
                     .word();
        key += is_known ? callers.frames : Key();
        stacks_[std::move(key)].add(stack.mapped());
    }
}

} // namespace perfattach
