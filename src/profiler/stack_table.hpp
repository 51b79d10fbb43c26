// SPDX-License-Identifier: MIT
#pragma once

#include "process/region.hpp"
#include "profiler/unwinder.hpp"

#include <sys/types.h>

#include <map>
#include <unordered_map>

namespace perfattach {

// Counts samples by task and stack, within a budget. Frames are not named yet.
class StackTable {
public:
    struct Task {
        pid_t pid = 0;
        pid_t tid = 0;
        uint64_t mount_namespace = 0;
        uint64_t cgroup_id = 0;
        std::string comm;
        std::string executable;
        std::string cgroup;

        auto operator<=>(const Task &) const = default;
    };

    struct Frame {
        Region *region; // null for the kernel's own code, and where nothing is known to be mapped
        uint64_t address;
        bool is_return;
        bool is_kernel;

        bool operator==(const Frame &) const = default;
    };

    struct Counts {
        uint64_t samples = 0;
        uint64_t weight = 0;
    };

    // A stack's task, its end, and its frames' indices, leaf first. The string gives it a hash.
    using Key = std::u32string;
    static constexpr size_t first_frame = 2;

    // The sample is counted as lost if the table would have to grow beyond the budget.
    void add(const Task &task, std::span<const Frame> frames, perfattach_stack_end end,
             uint64_t period, size_t budget) noexcept;
    // The budget is what the rest of the profiler leaves, so it can shrink at any time.
    void fit(size_t budget);
    void lose(uint64_t samples) { lost_ += samples; }

    // Makes it safe to read while the collector goes on with the same regions.
    void detach_regions();

    uint64_t reported() const { return reported_; }
    uint64_t lost() const { return lost_; }
    size_t memory() const { return stack_memory_ + other_memory_; }
    // The period of all samples, or 0 if they differ.
    uint64_t uniform_period() const { return periods_differ_ ? 0 : period_; }

    const std::unordered_map<Key, Counts> &stacks() const { return stacks_; }
    const Task &task(size_t index) const { return *tasks_[index]; }
    const Frame &frame(size_t index) const { return frames_[index]; }

private:
    struct FrameHash {
        size_t operator()(const Frame &frame) const noexcept {
            return frame.address * 31 + reinterpret_cast<uintptr_t>(frame.region);
        }
    };

    // The same code can be in several regions in turn, as when a library is loaded again. Without a
    // binary it is told apart by its process, whose perf map names it.
    using Code = std::tuple<Extent, const Module *, pid_t>;

    Counts *find_or_add(const Task &task, std::span<const Frame> frames, perfattach_stack_end end);
    bool append_task(const Task &task);
    bool append_frame(Frame frame, pid_t pid);
    Region *first_region_like(Region &region, pid_t pid);
    bool reserve(size_t &account, size_t bytes) const;
    void shed_rare_stacks();

    std::map<Task, uint32_t> task_indices_;
    std::vector<const Task *> tasks_;
    std::unordered_map<Frame, uint32_t, FrameHash> frame_indices_;
    std::vector<Frame> frames_;
    std::map<Code, std::shared_ptr<Region>, std::less<>> regions_;
    std::unordered_map<Key, Counts> stacks_;
    Key key_;
    size_t budget_ = 0;
    size_t stack_memory_ = 0;
    size_t other_memory_ = 0;
    uint64_t reported_ = 0;
    uint64_t lost_ = 0;
    uint64_t period_ = 0;
    bool periods_differ_ = false;
};

} // namespace perfattach
