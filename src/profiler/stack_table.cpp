// SPDX-License-Identifier: MIT
#include "profiler/stack_table.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// What an entry takes here, with its containers' overhead, and again in the finished profile.
constexpr size_t task_memory = 640;
constexpr size_t frame_memory = 320;
constexpr size_t region_memory = 448;

size_t memory_of(const StackTable::Key &stack) {
    return 176 + 2 * stack.size() * sizeof(char32_t);
}

} // namespace

void StackTable::add(const Task &task, std::span<const Frame> frames, perfattach_stack_end end,
                     uint64_t period, size_t budget) noexcept {
    Counts *counts = nullptr;
    try {
        counts = find_or_add(task, frames, end, memory() < budget);
        if (!counts && stack_memory_ > budget / 8) {
            shed_rare_stacks();
            counts = find_or_add(task, frames, end, memory() < budget);
        }
    } catch (const std::bad_alloc &) {
        counts = nullptr;
    }
    if (!counts) {
        lost_++;
        return;
    }
    counts->samples++;
    counts->weight += period;
    reported_++;
    periods_differ_ |= period_ != 0 && period_ != period;
    period_ = period;
}

StackTable::Counts *StackTable::find_or_add(const Task &task, std::span<const Frame> frames,
                                            perfattach_stack_end end, bool may_grow) {
    key_.clear();
    if (!append_task(task, may_grow)) {
        return nullptr;
    }
    key_ += static_cast<char32_t>(end);
    if (!std::ranges::all_of(frames,
                             [&](const Frame &frame) { return append_frame(frame, may_grow); })) {
        return nullptr;
    }
    if (const auto known = stacks_.find(key_); known != stacks_.end()) {
        return &known->second;
    }
    if (!may_grow) {
        return nullptr;
    }
    Counts &counts = stacks_[key_];
    stack_memory_ += memory_of(key_);
    return &counts;
}

bool StackTable::append_task(const Task &task, bool may_grow) {
    auto known = task_indices_.find(task);
    if (known == task_indices_.end()) {
        if (!may_grow) {
            return false;
        }
        tasks_.push_back(nullptr);
        known = task_indices_.emplace(task, tasks_.size() - 1).first;
        tasks_.back() = &known->first;
        other_memory_ += task_memory + 2 * (task.executable.size() + task.cgroup.size());
    }
    key_ += known->second;
    return true;
}

bool StackTable::append_frame(const Frame &frame, bool may_grow) {
    auto known = frame_indices_.find(frame);
    if (known == frame_indices_.end()) {
        if (!may_grow) {
            return false;
        }
        if (frame.region &&
            regions_.try_emplace(frame.region, frame.region->shared_from_this()).second) {
            other_memory_ += region_memory;
        }
        frames_.push_back(frame);
        known = frame_indices_.emplace(frame, frames_.size() - 1).first;
        other_memory_ += frame_memory;
    }
    key_ += known->second;
    return true;
}

// Gives up the rarest quarter, so that a stack that turns hot late still finds room.
void StackTable::shed_rare_stacks() {
    std::vector<uint64_t> counts;
    counts.reserve(stacks_.size());
    for (const auto &[key, stack] : stacks_) {
        counts.push_back(stack.samples);
    }
    size_t to_shed = counts.size() / 4 + 1;
    const auto boundary = counts.begin() + static_cast<ptrdiff_t>(to_shed - 1);
    std::ranges::nth_element(counts, boundary);
    std::erase_if(stacks_, [&](const auto &stack) {
        if (to_shed == 0 || stack.second.samples > *boundary) {
            return false;
        }
        to_shed--;
        stack_memory_ -= memory_of(stack.first);
        reported_ -= stack.second.samples;
        lost_ += stack.second.samples;
        return true;
    });
}

// The collector still looks for the perf map of a region that has no binary.
void StackTable::detach_regions() {
    for (auto &[original, kept] : regions_) {
        if (!kept->module) {
            kept = std::make_shared<Region>(*kept);
        }
    }
    for (Frame &frame : frames_) {
        frame.region = frame.region ? regions_.at(frame.region).get() : nullptr;
    }
    frame_indices_.clear();
}

} // namespace perfattach
