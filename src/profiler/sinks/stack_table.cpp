// SPDX-License-Identifier: MIT
#include "profiler/sinks/stack_table.hpp"

#include "base/arithmetic.hpp"
#include "profiler/sinks/naming.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// The memory of one entry, including container overhead and its copy in the finished profile.
constexpr size_t task_memory = 720;
constexpr size_t frame_memory = 424;
constexpr size_t region_memory = 800;
constexpr size_t source_memory = 2048;

// With a stack of no frames for each state.
constexpr size_t totals_memory = 1200;

// Scales the running sum, so that no rounding error is left over.
void scale_times(std::vector<TimedWeight> &times, uint64_t from, uint64_t to) {
    uint64_t sum = 0;
    uint64_t scaled_sum = 0;
    for (TimedWeight &each : times) {
        sum += each.weight;
        const uint64_t before =
            std::exchange(scaled_sum, multiply_divide(sum, to, std::max<uint64_t>(from, 1)));
        each.weight = scaled_sum - before;
    }
}

} // namespace

void StackTable::Sums::add(const Sums &other) {
    times.insert(times.end(), other.times.begin(), other.times.end());
    add_values(values, other.values);
    add_values(other_values, other.other_values);
}

// A table that has been taken still counts against the budget until its profile is written.
void StackTable::fit() {
    const size_t allowance = budget_.allowance(Budget::stacks);
    allowance_ = allowance - std::min(allowance, budget_.used(Budget::stacks) - charge_.bytes());
    while (memory() > allowance_ && make_room()) {
    }
}

void StackTable::add(const Sample &sample) noexcept {
    using Role = WallClockPart::Role;
    const Role role = sample.wall.role;
    try {
        fit();
        const bool fits = role == Role::stack        ? count(sample)
                          : role == Role::wait_began ? begin_wait(sample)
                          : role == Role::wait_ended ? end_wait(sample)
                                                     : add_totals(sample);
        lost_ += fits ? 0 : 1;
    } catch (const std::bad_alloc &) {
        lost_++;
    }
    if (sample.cut_at) {
        add_callers(*sample.cut_at, sample.time, sample.callers);
    }
}

bool StackTable::with_room(const auto &try_to_add) {
    return try_to_add() || (make_room() && try_to_add());
}

// Label sets stay until the take, so they get only a part of the memory.
uint32_t StackTable::labels_of(const Sample &sample) {
    return labels_.add(sample, allowance_ - std::min(allowance_, memory()), allowance_ / 4);
}

bool StackTable::count(const Sample &sample) {
    const auto index = sample.cut_at ? index_of(*sample.cut_at) : std::nullopt;
    const Traits traits{sample.end, sample.wall.state, sample.wall.is_idle, index ? *index + 1 : 0};
    const uint32_t labels = labels_of(sample);
    const auto try_to_add = [&] {
        return make_key(sample.task, sample.frames, traits, labels) && add_to_stack(sample);
    };
    if (!with_room(try_to_add)) {
        return false;
    }
    const Task &kept = task(key_[0]);
    merged_ += kept.pid != sample.task.pid || kept.tid != sample.task.tid ? 1 : 0;
    if (sample.event == 0) {
        periods_differ_ |= period_ != 0 && period_ != sample.values[event_weight];
        period_ = sample.values[event_weight];
        first_events_samples_++;
    }
    return true;
}

bool StackTable::begin_wait(const Sample &sample) {
    const uint32_t labels = labels_of(sample);
    const auto try_to_add = [&] {
        return make_key(sample.task, sample.frames, {sample.end, sample.wall.state}, labels) &&
               reserve(wall_memory_, memory_of(key_));
    };
    if (!with_room(try_to_add)) {
        return false;
    }
    waits_.emplace(sample.wall.wait_id, key_);
    return true;
}

// If the wait's stack is missing, its loss has been counted.
bool StackTable::end_wait(const Sample &sample) {
    const auto wait = waits_.extract(sample.wall.wait_id);
    if (!wait) {
        return true;
    }
    key_ = wait.mapped();
    wall_memory_ -= memory_of(key_);
    Traits traits = Traits::of(key_);
    traits.is_idle = sample.wall.is_idle;
    key_[1] = traits.word();
    return sample.values[wall_time] == 0 || add_to_stack(sample);
}

bool StackTable::add_totals(const Sample &sample) {
    const auto try_to_add = [&] {
        return make_key(sample.task, {}, {.is_idle = sample.wall.is_idle}) &&
               (totals_.has(thread_of(key_)) || reserve(wall_memory_, totals_memory));
    };
    if (!with_room(try_to_add)) {
        return false;
    }
    totals_.add(thread_of(key_), key_[0], sample.wall);
    return true;
}

ThreadTotals::Thread StackTable::thread_of(const Key &key) const {
    return {task(key[0]).pid, task(key[0]).tid, Traits::of(key).is_idle != 0};
}

void StackTable::settle_totals() {
    if (totals_.empty()) {
        return;
    }
    const auto state_of = [](const Key &key) { return ThreadState(Traits::of(key).state); };
    for (const auto &[key, sums] : stacks_) {
        totals_.count(thread_of(key), state_of(key), sums.values);
    }
    std::vector<std::pair<const Key *, uint64_t>> wakeup_times;
    for (auto &[key, sums] : stacks_) {
        const uint64_t unscaled = sums.values[wall_time];
        const uint64_t time = totals_.scale(thread_of(key), state_of(key), sums.values);
        scale_times(sums.times, unscaled, sums.values[wall_time]);
        if (time != 0) {
            wakeup_times.emplace_back(&key, time);
        }
    }
    for (const auto &[blocked, time] : wakeup_times) {
        key_ = *blocked;
        Traits traits = Traits::of(key_);
        traits.state = state_running;
        if (!reserve(stack_memory_, memory_of(key_))) {
            key_.resize(first_frame);
            traits.end = PERFATTACH_STACK_UNSAMPLED;
        }
        key_[1] = traits.word();
        add_values(stacks_[key_].values, {0, time, time});
    }
    for (const auto &[task, is_idle, state, time] : totals_.left_over()) {
        const Key key{task, Traits{PERFATTACH_STACK_UNSAMPLED, state, is_idle}.word(), 0};
        add_values(stacks_[key].values, {0, state == state_running ? time : 0, time});
    }
}

std::vector<WantedNames> StackTable::finish() {
    join_callers();
    settle_totals();
    std::vector<WantedNames> wanted;
    wanted.reserve(sources_.size());
    for (const auto &[source, names] : sources_) {
        wanted.push_back(names);
    }
    return wanted;
}

void StackTable::write_to(Profile &profile, KernelNaming kernel) {
    if (merged_ != 0) {
        profile.notes.push_back(
            Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                  "{} samples have no thread or process id, as there were too many of those for "
                  "the memory budget; raise it, or take profiles more often",
                  merged_));
    }
    if (untimed_ != 0) {
        profile.notes.push_back(Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                                      "the timeline lacks {} samples, whose times did not fit the "
                                      "memory budget; raise it, or take profiles more often",
                                      untimed_));
    }
    name_stacks(*this, kernel, profile);
    labels_.write_to(profile);
    profile.add_up();
    if (!profile.is_wall()) {
        set_period(profile);
    }
}

// Some kernels report a longer period for a late clock sample. That must not make the profile
// weighted, which would turn every count in the outputs into nanoseconds.
void StackTable::set_period(Profile &profile) const {
    if (period_ != 0 && !periods_differ_) {
        profile.period = period_;
    } else if (periods_differ_ && reported_ != 0 && profile.unit != "ns") {
        const uint64_t samples = std::min(first_events_samples_, reported_);
        profile.period = std::max<uint64_t>(profile.totals[event_weight] / samples, 1);
        profile.flags |= PERFATTACH_PROFILE_WEIGHTED;
    }
}

// Tasks and frames stay until the take, and short-lived tasks are unbounded in number. So as the
// table fills, new tasks lose their tid, then their pid, and finally their name.
std::optional<Task> StackTable::merged_if_crowded(const Task &task) const {
    if (other_memory_ < allowance_ / 8 * 3 || task_indices_.contains(task)) {
        return std::nullopt;
    }
    Task merged = task;
    merged.pid = pids_.contains(task.pid) ? task.pid : 0;
    merged.tid = 0;
    const bool keeps_name = other_memory_ < allowance_ / 8 * 5 || task_indices_.contains(merged);
    return keeps_name ? merged : Task{.comm = "[other]"};
}

bool StackTable::make_key(const Task &task, std::span<const Frame> frames, Traits traits,
                          uint32_t labels) {
    key_.clear();
    const std::optional<Task> merged = merged_if_crowded(task);
    const Task &kept = merged ? *merged : task;
    if (!append_task(kept)) {
        return false;
    }
    key_ += traits.word();
    key_ += static_cast<Key::value_type>(labels);
    return std::ranges::all_of(
        frames, [&](const Frame &frame) { return append_frame(frame, kept.pid == 0); });
}

bool StackTable::add_to_stack(const Sample &sample) {
    const Values &values = sample.values;
    auto known = stacks_.find(key_);
    if (known == stacks_.end()) {
        if (!reserve(stack_memory_, memory_of(key_))) {
            return false;
        }
        known = stacks_.try_emplace(key_).first;
    }
    reported_ += values[sample_count];
    if (sample.event != 0) {
        known->second.other_values.resize(other_events_);
        known->second.other_values[sample.event - 1] += values[event_weight];
        known->second.values[sample_count] += values[sample_count];
        return true;
    }
    if (keeps_times_ && time_memory_ < allowance_ / 8 * 3 && reserve(time_memory_, time_memory)) {
        known->second.times.push_back(
            {sample.time, values[values[wall_time] != 0 ? wall_time : event_weight]});
    } else if (keeps_times_) {
        untimed_ += values[sample_count];
    }
    add_values(known->second.values, values);
    return true;
}

bool StackTable::reserve(size_t &account, size_t bytes) {
    const bool fits = memory() + bytes <= allowance_;
    account += fits ? bytes : 0;
    charge_.set(memory());
    return fits;
}

bool StackTable::append_task(const Task &task) {
    auto known = task_indices_.find(task);
    if (known == task_indices_.end()) {
        const size_t text = task.executable.size() + task.cgroup.size();
        if (!reserve(other_memory_, task_memory + 2 * text)) {
            return false;
        }
        pids_.insert(task.pid);
        tasks_.push_back(nullptr);
        known = task_indices_.emplace(task, tasks_.size() - 1).first;
        tasks_.back() = &known->first;
    }
    key_.push_back(known->second);
    return true;
}

bool StackTable::append_frame(Frame frame, bool is_of_any_process) {
    // Each process maps a file at a different address, so merged tasks use the first mapping seen.
    if (is_of_any_process && frame.source && frame.region->inode != 0) {
        const Region &own = *frame.region;
        const auto first =
            first_regions_.find({frame.source, own.file_offset, own.limit - own.start});
        if (first != first_regions_.end()) {
            frame.address += first->second->start - own.start;
            frame.region = first->second;
        }
    }
    auto known = frame_indices_.find(frame);
    if (known == frame_indices_.end() && frame.region) {
        frame.region = first_region_like(*frame.region, frame.source);
        if (!frame.region) {
            return false;
        }
        known = frame_indices_.find(frame);
    }
    if (known == frame_indices_.end()) {
        if (!reserve(other_memory_, frame_memory + (frame.name ? name_memory(*frame.name) : 0))) {
            return false;
        }
        frames_.emplace_back(nullptr,
                             frame.source ? sources_.at(frame.source).names->want(frame.place) : 0);
        known = frame_indices_.emplace(frame, frames_.size() - 1).first;
        for (size_t i = 0; frame.name && i < frame.name->lines.size(); i++) {
            const SourceLine &line = frame.name->lines[i];
            texts_.insert({line.function.c_str(), line.source_file.c_str()});
        }
        frames_.back().first = &known->first;
    }
    key_.push_back(known->second);
    return true;
}

// The profile gets a copy of its lines. Each text is charged to the first name that has it.
size_t StackTable::name_memory(const KnownName &name) const {
    constexpr size_t text_overhead = 112;
    size_t bytes = name.memory() + (name.lines.size() * sizeof(SourceLine));
    for (const SourceLine &line : name.lines) {
        for (const SharedText *text : {&line.function, &line.source_file}) {
            bytes += texts_.contains(text->c_str()) ? 0 : text_overhead + text->size();
        }
    }
    return bytes;
}

// Returns the first region seen with this extent and source, or null if a new one does not fit.
Region *StackTable::first_region_like(Region &region, NameSource *source) {
    const std::tuple<const Extent &, const NameSource *> code(region, source);
    if (const auto known = regions_.find(code); known != regions_.end()) {
        return known->second.get();
    }
    const bool is_new_source = source && !sources_.contains(source);
    if (!reserve(other_memory_,
                 region_memory + (3 * region.path.size()) + (is_new_source ? source_memory : 0))) {
        return nullptr;
    }
    if (is_new_source) {
        sources_.emplace(source,
                         WantedNames{source->shared_from_this(), source->new_list(budget_)});
    }
    regions_.emplace(code, region.shared_from_this());
    first_regions_.try_emplace({source, region.file_offset, region.limit - region.start}, &region);
    return &region;
}

FrameName StackTable::take_name(size_t index) const {
    const auto &[frame, in_list] = frames_[index];
    if (frame->name) {
        return {frame->name->lines};
    }
    return frame->source ? sources_.at(frame->source).names->take(in_list) : FrameName();
}

} // namespace perfattach
