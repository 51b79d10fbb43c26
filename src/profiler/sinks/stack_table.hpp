// SPDX-License-Identifier: MIT
#pragma once

#include "profiler/sinks/label_table.hpp"
#include "profiler/sinks/sink.hpp"
#include "profiler/sinks/thread_totals.hpp"

#include <bit>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace perfattach {

// Sums the samples' values by task, labels and stack, within the budget. Frames are named through
// its NameLists.
class StackTable final : public SampleSink {
public:
    // A stack's task, its Traits, its labels, and its frames' indices, leaf first. A string, so
    // that it has a hash.
    using Key = std::u32string;
    static constexpr size_t labels_word = 2;
    static constexpr size_t first_frame = 3;

    struct Sums {
        Values values{};
        std::vector<TimedWeight> times;
        std::vector<uint64_t> other_values; // as in Profile::Stack

        void add(const Sums &other);
    };
    using Stacks = std::unordered_map<Key, Sums>;

    struct Traits {
        uint32_t end : 4;   // a perfattach_stack_end
        uint32_t state : 2; // a ThreadState
        uint32_t is_idle : 1;
        uint32_t switch_point : 25; // until join_callers(), its index plus one; or 0

        static Traits of(const Key &key) { return std::bit_cast<Traits>(key[1]); }
        char32_t word() const { return std::bit_cast<char32_t>(*this); }
    };

    explicit StackTable(Budget &budget, bool keeps_times = false, size_t other_events = 0)
        : budget_(budget), charge_(budget, Budget::stacks), keeps_times_(keeps_times),
          other_events_(other_events) {}

    void add(const Sample &sample) noexcept override;
    void fit() override;
    uint64_t reported() const override { return reported_; }
    uint64_t lost() const override { return lost_; }
    std::vector<WantedNames> finish() override;
    void write_to(Profile &profile, KernelNaming kernel) override;

    // The rest is for name_stacks().
    const Stacks &stacks() const { return stacks_; }
    const LabelTable &labels() const { return labels_; }
    size_t task_count() const { return tasks_.size(); }
    size_t frame_count() const { return frames_.size(); }
    const Task &task(size_t index) const { return *tasks_[index]; }
    const Frame &frame(size_t index) const { return *frames_[index].first; }
    // Moves the name out, so call it once for each frame.
    FrameName take_name(size_t index) const;

private:
    struct TaskHash {
        size_t operator()(const Task &task) const {
            return task.pid +
                   (31 * (task.tid + (31 * (task.cgroup_id + (31 * task.mount_namespace))))) +
                   std::hash<std::string>()(task.comm);
        }
    };
    struct FrameHash {
        size_t operator()(const Frame &frame) const noexcept {
            return (frame.address * 31) + reinterpret_cast<uintptr_t>(frame.region) +
                   frame.place.map_after + (frame.name ? frame.name->hash : 0);
        }
    };
    // The same code can be in several regions in turn, as when a library is loaded again.
    using Code = std::tuple<Extent, const NameSource *>;
    // Identifies code in any process: its source, and its offset and size in the file.
    using FileCode = std::tuple<const NameSource *, uint64_t, uint64_t>;

    struct Callers {
        Key frames; // the common prefix of all reads
        uint32_t reads = 0;
        bool differ = false;
        uint32_t of_any_owner = 0; // the index of the same switch with no owner
        Key unconfirmed;
        uint64_t read_at = 0;

        void confirm() noexcept;
    };

    // Like the other sizes, these include containers' overhead and the copy in the profile.
    static constexpr size_t time_memory = 48;
    size_t memory_of(const Key &stack) const {
        return 352 + (2 * stack.size() * sizeof(char32_t)) +
               (other_events_ != 0 ? 2 * (16 + (8 * other_events_)) : 0);
    }

    // Each returns false if the sample does not fit.
    bool count(const Sample &sample);
    bool begin_wait(const Sample &sample);
    bool end_wait(const Sample &sample);
    bool add_totals(const Sample &sample);
    // These two use `key_`.
    bool make_key(const Task &task, std::span<const Frame> frames, Traits traits,
                  uint32_t labels = 0);
    bool add_to_stack(const Sample &sample);
    uint32_t labels_of(const Sample &sample);

    ThreadTotals::Thread thread_of(const Key &key) const;
    void settle_totals();
    void add_callers(const SwitchPoint &at, uint64_t sampled_at,
                     std::span<const Frame> callers) noexcept;
    void join_callers();
    void set_period(Profile &profile) const;
    std::optional<uint32_t> index_of(SwitchPoint at);
    std::optional<Task> merged_if_crowded(const Task &task) const;
    bool append_task(const Task &task);
    bool append_frame(Frame frame, bool is_of_any_process);
    size_t name_memory(const KnownName &name) const;
    Region *first_region_like(Region &region, NameSource *source);
    bool reserve(size_t &account, size_t bytes);
    // If `try_to_add` fails, makes room and tries again.
    bool with_room(const auto &try_to_add);
    // Returns false if there are too few stacks to give up any.
    bool make_room();
    void drop_rare_labels();
    void drop_rare_stacks();
    std::vector<Stacks::iterator> rarest(size_t one_in);
    size_t memory() const {
        return stack_memory_ + wall_memory_ + time_memory_ + other_memory_ + labels_.memory();
    }

    Budget &budget_;
    Budget::Charge charge_;
    bool keeps_times_;
    size_t other_events_;
    std::unordered_map<Task, uint32_t, TaskHash> task_indices_;
    std::unordered_set<pid_t> pids_; // of those
    std::vector<const Task *> tasks_;
    std::unordered_map<Frame, uint32_t, FrameHash> frame_indices_;
    std::deque<std::pair<const Frame *, uint32_t>> frames_; // with its index in its name list
    std::map<Code, std::shared_ptr<Region>, std::less<>> regions_;
    std::map<FileCode, Region *> first_regions_;
    std::map<const NameSource *, WantedNames> sources_;
    std::unordered_set<const char *> texts_; // of the frames' known names
    Stacks stacks_;
    LabelTable labels_;
    std::map<SwitchPoint, uint32_t> switch_indices_;
    std::vector<Callers> callers_;
    std::unordered_map<uint64_t, Key> waits_; // that have begun, by id
    ThreadTotals totals_;
    Key key_;
    size_t allowance_ = 0;
    size_t stack_memory_ = 0;
    size_t wall_memory_ = 0; // of `waits_` and `totals_`
    size_t time_memory_ = 0;
    size_t other_memory_ = 0;
    uint64_t reported_ = 0;
    uint64_t lost_ = 0;
    uint64_t merged_ = 0;  // samples whose tid or pid was dropped to save memory
    uint64_t untimed_ = 0; // samples whose time was dropped likewise
    uint64_t first_events_samples_ = 0;
    uint64_t period_ = 0;
    bool periods_differ_ = false;
};

} // namespace perfattach
