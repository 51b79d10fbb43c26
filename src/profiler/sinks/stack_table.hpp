// SPDX-License-Identifier: MIT
#pragma once

#include "process/module.hpp"
#include "process/region.hpp"

#include <perfattach/profile.h>

#include <sys/types.h>

#include <map>
#include <unordered_map>

namespace perfattach {

// Counts samples by task and stack, within the budget. Their names arrive in its name lists.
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
        NameSource *source = nullptr;
        CodePlace place; // what the source is asked

        bool operator==(const Frame &) const = default;
    };

    // A source that names frames here, which the table keeps alive.
    struct Source {
        std::shared_ptr<NameSource> source;
        std::shared_ptr<NameList> names;
    };

    // Where stacks go on in another stack.
    struct Switch {
        pid_t pid;
        uint64_t code_address;
        uint64_t position;
        uint64_t owner; // of the other stack, or 0 for any

        auto operator<=>(const Switch &) const = default;
    };
    struct Counts {
        uint64_t samples = 0;
        uint64_t weight = 0;
    };

    // A stack's task, its end, and its frames' indices, leaf first. The string gives it a hash.
    using Key = std::u32string;
    static constexpr size_t first_frame = 2;

    explicit StackTable(Budget &budget) : budget_(budget), charge_(budget, Budget::stacks) {}

    // The sample is counted as lost if the table would have to grow beyond the budget.
    void add(Task task, std::span<const Frame> frames, perfattach_stack_end end, uint64_t period,
             const std::optional<Switch> &cut_at = {}) noexcept;

    // For each sample that is cut at a switch, with the callers that a read of the process has just
    // found beyond it, if any. A read counts once a later sample shows that the switch is still
    // used.
    void add_callers(const Switch &at, uint64_t sampled_at,
                     std::span<const Frame> callers) noexcept;
    // Gives each stack that is cut at a switch the callers on which all reads agree, if there were
    // several. Nothing may be added afterwards.
    void join_callers();

    // Its share is what the rest of the profiler leaves, so it can shrink at any time.
    void fit();

    uint64_t reported() const { return reported_; }
    uint64_t lost() const { return lost_; }
    // The samples whose thread or process was merged with others, for want of room.
    uint64_t merged() const { return merged_; }
    // The period of all samples, or 0 if they differ.
    uint64_t uniform_period() const { return periods_differ_ ? 0 : period_; }

    const std::unordered_map<Key, Counts> &stacks() const { return stacks_; }
    size_t task_count() const { return tasks_.size(); }
    size_t frame_count() const { return frames_.size(); }
    const Task &task(size_t index) const { return *tasks_[index]; }
    const Frame &frame(size_t index) const { return *frames_[index].first; }
    // It can be had once.
    FrameName take_name(size_t index) const;
    const std::map<const NameSource *, Source> &sources() const { return sources_; }

private:
    struct FrameHash {
        size_t operator()(const Frame &frame) const noexcept {
            return (frame.address * 31) + reinterpret_cast<uintptr_t>(frame.region) +
                   frame.place.map_after;
        }
    };
    // The same code can be in several regions in turn, as when a library is loaded again.
    using Code = std::tuple<Extent, const NameSource *>;
    // The same in any process: its source, and its offset and size in the file.
    using FileCode = std::tuple<const NameSource *, uint64_t, uint64_t>;

    struct Callers {
        Key frames; // those that all reads have
        uint32_t reads = 0;
        bool differ = false;
        uint32_t of_any_owner = 0; // the index of the same switch with no owner
        Key unconfirmed;
        uint64_t read_at = 0;

        void confirm() noexcept;
    };

    std::optional<uint32_t> index_of(Switch at);
    Counts *find_or_add(Task &task, std::span<const Frame> frames, char32_t end);
    void merge_if_crowded(Task &task);
    bool append_task(const Task &task);
    bool append_frame(Frame frame, bool is_of_any_process);
    Region *first_region_like(Region &region, NameSource *source);
    bool reserve(size_t &account, size_t bytes);
    void drop_rare_stacks();
    size_t memory() const { return stack_memory_ + other_memory_; }

    Budget &budget_;
    Budget::Charge charge_;
    std::map<Task, uint32_t> task_indices_;
    std::vector<const Task *> tasks_;
    std::unordered_map<Frame, uint32_t, FrameHash> frame_indices_;
    std::deque<std::pair<const Frame *, uint32_t>> frames_; // with its index in its name list
    std::map<Code, std::shared_ptr<Region>, std::less<>> regions_;
    std::map<FileCode, Region *> first_regions_;
    std::map<const NameSource *, Source> sources_;
    std::unordered_map<Key, Counts> stacks_;
    std::map<Switch, uint32_t> switch_indices_;
    std::vector<Callers> callers_;
    Key key_;
    size_t allowance_ = 0;
    size_t stack_memory_ = 0;
    size_t other_memory_ = 0;
    uint64_t reported_ = 0;
    uint64_t lost_ = 0;
    uint64_t merged_ = 0;
    uint64_t period_ = 0;
    bool periods_differ_ = false;
};

} // namespace perfattach
