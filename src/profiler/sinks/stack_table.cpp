// SPDX-License-Identifier: MIT
#include "profiler/sinks/stack_table.hpp"

#include "base/arithmetic.hpp"
#include "kernel/clock.hpp"
#include "profiler/sinks/naming.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// The memory of one entry, including container overhead and its copy in the finished profile.
constexpr size_t task_memory = 720;
constexpr size_t frame_memory = 400;
constexpr size_t region_memory = 800;
constexpr size_t source_memory = 2048;
constexpr size_t time_memory = 48;

// With a stack of no frames for each state.
constexpr size_t totals_memory = 1050;

size_t memory_of(const StackTable::Key &stack) {
    return 304 + 2 * stack.size() * sizeof(char32_t);
}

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
}

// A table that has been taken still counts against the budget until its profile is written.
void StackTable::fit() {
    const size_t allowance = budget_.allowance(Budget::stacks);
    allowance_ = allowance - std::min(allowance, budget_.used(Budget::stacks) - charge_.bytes());
    while (memory() > allowance_ && make_room()) {
    }
}

void StackTable::add(Sample &&sample) noexcept {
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

// Label sets stay until the take, so they get only a part of the memory.
uint32_t StackTable::labels_of(const Sample &sample) {
    return labels_.add(sample, allowance_ - std::min(allowance_, memory()), allowance_ / 4);
}

bool StackTable::count(Sample &sample) {
    Task &task = sample.task;
    const std::pair ids(task.pid, task.tid);
    const auto index = sample.cut_at ? index_of(*sample.cut_at) : std::nullopt;
    const Traits traits{sample.end, sample.wall.state, sample.wall.is_idle, index ? *index + 1 : 0};
    const uint32_t labels = labels_of(sample);
    const auto try_to_add = [&] {
        return make_key(task, sample.frames, traits, labels) && add_to_stack(sample);
    };
    if (!with_room(try_to_add)) {
        return false;
    }
    merged_ += ids != std::pair(task.pid, task.tid) ? 1 : 0;
    periods_differ_ |= period_ != 0 && period_ != sample.values[event_weight];
    period_ = sample.values[event_weight];
    return true;
}

bool StackTable::begin_wait(Sample &sample) {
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

bool StackTable::add_totals(Sample &sample) {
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
    } else if (reported_ != 0 && profile.unit != "ns") {
        profile.period = std::max<uint64_t>(profile.totals[event_weight] / reported_, 1);
        profile.flags |= PERFATTACH_PROFILE_WEIGHTED;
    }
}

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

// Tasks and frames stay until the take, and short-lived tasks are unbounded in number. So as the
// table fills, new tasks lose their tid, then their pid, and finally their name.
void StackTable::merge_if_crowded(Task &task) {
    if (other_memory_ < allowance_ / 8 * 3 || task_indices_.contains(task)) {
        return;
    }
    const auto sibling = task_indices_.lower_bound({.pid = task.pid});
    task.pid = sibling != task_indices_.end() && sibling->first.pid == task.pid ? task.pid : 0;
    task.tid = 0;
    if (other_memory_ >= allowance_ / 8 * 5 && !task_indices_.contains(task)) {
        task = {.comm = "[other]"};
    }
}

bool StackTable::make_key(Task &task, std::span<const Frame> frames, Traits traits,
                          uint32_t labels) {
    key_.clear();
    merge_if_crowded(task);
    if (!append_task(task)) {
        return false;
    }
    key_ += traits.word();
    key_ += static_cast<Key::value_type>(labels);
    return std::ranges::all_of(
        frames, [&](const Frame &frame) { return append_frame(frame, task.pid == 0); });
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
    if (keeps_times_ && time_memory_ < allowance_ / 8 * 3 && reserve(time_memory_, time_memory)) {
        known->second.times.push_back(
            {sample.time, values[values[wall_time] != 0 ? wall_time : event_weight]});
    } else if (keeps_times_) {
        untimed_ += values[sample_count];
    }
    add_values(known->second.values, values);
    reported_ += values[sample_count];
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
        if (!reserve(other_memory_, frame_memory)) {
            return false;
        }
        frames_.emplace_back(nullptr,
                             frame.source ? sources_.at(frame.source).names->want(frame.place) : 0);
        known = frame_indices_.emplace(frame, frames_.size() - 1).first;
        frames_.back().first = &known->first;
    }
    key_.push_back(known->second);
    return true;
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
    return frame->source ? sources_.at(frame->source).names->take(in_list) : FrameName();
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
