// SPDX-License-Identifier: MIT
#include "profiler/stack_table.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// What an entry takes here, with its containers' overhead, and again in the finished profile.
constexpr size_t task_memory = 640;
constexpr size_t frame_memory = 320;
constexpr size_t region_memory = 608;

size_t memory_of(const StackTable::Key &stack) {
    return 176 + 2 * stack.size() * sizeof(char32_t);
}

} // namespace

void StackTable::fit(size_t budget) {
    budget_ = budget;
    while (memory() > budget && stack_memory_ > budget / 8) {
        shed_rare_stacks();
    }
}

void StackTable::add(const Task &task, std::span<const Frame> frames, perfattach_stack_end end,
                     uint64_t period, size_t budget) noexcept {
    Counts *counts = nullptr;
    try {
        fit(budget);
        counts = find_or_add(task, frames, end);
        if (!counts && stack_memory_ > budget / 8) {
            shed_rare_stacks();
            counts = find_or_add(task, frames, end);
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
                                            perfattach_stack_end end) {
    key_.clear();
    if (!append_task(task)) {
        return nullptr;
    }
    key_ += static_cast<char32_t>(end);
    if (!std::ranges::all_of(frames,
                             [&](const Frame &frame) { return append_frame(frame, task.pid); })) {
        return nullptr;
    }
    if (const auto known = stacks_.find(key_); known != stacks_.end()) {
        return &known->second;
    }
    return reserve(stack_memory_, memory_of(key_)) ? &stacks_[key_] : nullptr;
}

bool StackTable::reserve(size_t &account, size_t bytes) const {
    const bool fits = memory() + bytes <= budget_;
    account += fits ? bytes : 0;
    return fits;
}

bool StackTable::append_task(const Task &task) {
    auto known = task_indices_.find(task);
    if (known == task_indices_.end()) {
        const size_t text = task.executable.size() + task.cgroup.size();
        if (!reserve(other_memory_, task_memory + 2 * text)) {
            return false;
        }
        tasks_.push_back(nullptr);
        known = task_indices_.emplace(task, tasks_.size() - 1).first;
        tasks_.back() = &known->first;
    }
    key_.push_back(known->second);
    return true;
}

bool StackTable::append_frame(Frame frame, pid_t pid) {
    auto known = frame_indices_.find(frame);
    if (known == frame_indices_.end() && frame.region) {
        frame.region = first_region_like(*frame.region, pid);
        if (!frame.region) {
            return false;
        }
        known = frame_indices_.find(frame);
    }
    if (known == frame_indices_.end()) {
        if (!reserve(other_memory_, frame_memory)) {
            return false;
        }
        frames_.push_back(frame);
        known = frame_indices_.emplace(frame, frames_.size() - 1).first;
    }
    key_.push_back(known->second);
    return true;
}

// Null if it is the first, and there is no room for it.
Region *StackTable::first_region_like(Region &region, pid_t pid) {
    const std::tuple<const Extent &, const Module *, pid_t> code(region, region.module.get(),
                                                                 region.module ? 0 : pid);
    if (const auto known = regions_.find(code); known != regions_.end()) {
        if (region.perf_map) {
            known->second->perf_map = region.perf_map;
        }
        return known->second.get();
    }
    if (!reserve(other_memory_, region_memory)) {
        return nullptr;
    }
    regions_.emplace(code, region.shared_from_this());
    return &region;
}

// Gives up the rarest quarter, to make room for a stack that turns hot late. Tasks and frames stay.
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
    std::unordered_map<const Region *, Region *> copies;
    for (auto &[code, kept] : regions_) {
        if (!kept->module) {
            const Region *original = kept.get();
            kept = std::make_shared<Region>(*kept);
            copies[original] = kept.get();
        }
    }
    for (Frame &frame : frames_) {
        if (const auto copy = copies.find(frame.region); copy != copies.end()) {
            frame.region = copy->second;
        }
    }
    frame_indices_.clear();
}

} // namespace perfattach
