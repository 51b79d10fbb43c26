// SPDX-License-Identifier: MIT
// Samples from the perf ring buffer. The events' own scope is the filter, so this needs no more
// privilege than counting does.
#include "kernel/cgroup/cgroup.hpp"
#include "process/containers.hpp"
#include "profiler/sources/descriptors.hpp"
#include "profiler/sources/polled_waits.hpp"
#include "profiler/sources/ring_event.hpp"
#include "profiler/sources/source.hpp"
#include "stream/sample_records.hpp"

#include <bit>

namespace perfattach {
namespace {

constexpr size_t least_ring = size_t{16} * 1024;

// Other threads map code too, and tasks enter a cgroup with what they have mapped outside.
SetOptions scope_of_changes(const ProfilerOptions &options, const ProcfsView &view) {
    SetOptions scope = options.set;
    scope.scope = options.is_task() ? PERF_SET_SCOPE_PROCESS : PERF_SET_SCOPE_SYSTEM;
    scope.pid = view.pid;
    return scope;
}

// An ordinary user may lock 516 KiB for each CPU, and usually 8 MiB more. The first is left whole
// for the samples.
size_t ring_memory_for_changes(const ProfilerOptions &options) {
    return std::min<size_t>(options.memory_for_changes(), 6 << 20);
}

size_t descriptors_for_samples(const SourceContext &context, std::span<const RingEvent> events) {
    std::vector<EventGroup> groups;
    for (const RingEvent &event : events) {
        for (Event &variant : event.variants()) {
            groups.push_back({std::move(variant)});
        }
    }
    return Set::descriptors_needed(context.kernel, std::move(groups), context.options.set);
}

class RingSource final : public SampleSource {
public:
    RingSource(const Kernel &kernel, const ProfilerOptions &options, const ProcfsView &view,
               const Waker &waker, std::vector<RingEvent> events)
        : kernel_(kernel), options_(options), drops_idle_(!options.has(PERFATTACH_PROFILE_IDLE)),
          // Outside the root namespace pid 0 is also every process that we cannot see.
          pid_0_is_idle_(view.pid_namespace == 0),
          only_pid_(options.is_task() && !options.has(PERFATTACH_PROFILE_CHILDREN) ? view.pid : 0),
          v1_mark_(cgroup_hierarchies(kernel_).front().is_v1() ? v1_cgroup_mark : 0),
          changes_(kernel, scope_of_changes(options, view), ring_memory_for_changes(options),
                   waker),
          most_frames_(view.most_chain_frames), events_(std::move(events)) {
        if (options.is_wall()) {
            waits_.emplace(kernel, options, view, waker);
        }
        const size_t cpus = changes_.rings().rings().size();
        const size_t wanted = wanted_ring_bytes(events_);
        const size_t within_budget = Rings::size_within(
            std::max(std::min(wanted, options.memory_for_samples() / cpus), least_ring));
        size_t ring_bytes = 0;
        const auto open_rings = [&] {
            open_within_locked_memory(within_budget, least_ring,
                                      [&](size_t bytes) { open(ring_bytes = bytes, waker); });
        };
        try {
            open_rings();
        } catch (const Error &error) {
            if (error.reason() != PERFATTACH_REASON_FD_LIMIT ||
                std::ranges::count_if(events_, &RingEvent::keep_one_period) == 0) {
                throw;
            }
            open_rings();
        }
        lossy_period_ = events_.front().period_of(0);
        if (const size_t needed = ring_bytes_for_copies(events_); ring_bytes < needed) {
            remedy_ = remedy_for_rings(needed, cpus, within_budget < needed);
        }
    }

    perfattach_source kind() const override { return PERFATTACH_SOURCE_RING; }
    uint32_t stack_bytes() const override { return stack_bytes_; }
    std::optional<Error> why_copy_is_short() const override {
        const bool is_short = stack_bytes_ < events_.front().longest_copy() && !remedy_.empty();
        return is_short ? std::optional(short_copy(stack_bytes_, remedy_)) : std::nullopt;
    }
    size_t memory() const override { return rings_->memory() + (waits_ ? waits_->memory() : 0); }
    // A new process does not wake the collector, and its files are best opened while it is alive.
    std::chrono::milliseconds longest_wait() const override {
        return std::chrono::milliseconds(40);
    }
    Set &set() override { return rings_->set(); }
    size_t event_of(size_t index_in_set) const override { return opened_[index_in_set].event; }
    ChangeFeed *change_feed() override { return &changes_; }
    WaitSource *waits() override { return waits_ ? &*waits_ : nullptr; }
    void refresh() override {
        if (waits_) {
            waits_->refresh();
        }
        changes_.rings().refresh();
        rings_->refresh();
    }

    void drain(const Consumer &consume) override {
        if (waits_) {
            waits_->drain(consume, [&] { drain_rings(consume); });
        } else {
            drain_rings(consume);
        }
    }

    Losses losses() override {
        count_losses();
        // For a clock, count only the lost samples that the downsampler would have kept.
        const uint64_t period = events_.size() == 1 ? events_.front().clock_period() : 0;
        return {period != 0 ? (lost_events_ + period - 1) / period : lost_,
                events_.front().accounted() + lost_events_};
    }

private:
    // One of the set's events.
    struct Opened {
        size_t event;
        size_t variant;
        uint64_t sample_type;
        uint32_t copy;
        bool is_precise;
    };

    static std::string remedy_for_rings(size_t bytes, size_t cpus, bool lacks_budget) {
        constexpr size_t for_other_rings = 16 << 20;
        const std::string locked = fmt::format("RLIMIT_MEMLOCK (ulimit -l) to {} MiB",
                                               (uint64_t{bytes} * cpus + for_other_rings) >> 20);
        return lacks_budget ? fmt::format("{}, and without CAP_IPC_LOCK {}",
                                          budget_remedy(uint64_t{bytes} * cpus), locked)
                            : "raise " + locked;
    }

    void drain_rings(const Consumer &consume) {
        const auto is_later = [this](const Rings::Ring *a, const Rings::Ring *b) {
            return time_of(a->buffer) > time_of(b->buffer);
        };
        waiting_.clear();
        for (Rings::Ring &ring : rings_->rings()) {
            if (ring.buffer.load_head(); !ring.buffer.empty()) {
                waiting_.push_back(&ring);
            }
        }
        std::ranges::make_heap(waiting_, is_later);
        while (!waiting_.empty()) {
            std::ranges::pop_heap(waiting_, is_later);
            Rings::Ring &ring = *waiting_.back();
            pass_on(ring, consume);
            ring.buffer.pop();
            if (ring.buffer.empty()) {
                waiting_.pop_back();
            } else {
                std::ranges::push_heap(waiting_, is_later);
            }
            if (constexpr size_t often = 64; ++records_ % often == 0) {
                choose_periods();
            }
        }
        choose_periods();
    }

    // Records other than samples sort first.
    uint64_t time_of(const RingBuffer &ring) const {
        const bool is_sample =
            std::bit_cast<perf_event_header>(ring.word(0)).type == PERF_RECORD_SAMPLE;
        return is_sample ? ring.word(ids_word() + 1) : 0;
    }

    // It is the same for all the events. The time follows it, and then the event's id.
    size_t ids_word() const { return sample_ids_word(opened_.front().sample_type); }

    void open(size_t bytes, const Waker &waker) {
        const bool counts_losses = events_count_losses(kernel_);
        uint64_t common = samples_show_cgroups(kernel_) ? PERF_SAMPLE_CGROUP : 0;
        for (size_t index = 0; index < events_.size(); index++) {
            common |= options_.event_at(index).encodings.front().attr.precise_ip != 0
                          ? PERF_SAMPLE_IP
                          : 0;
        }
        std::vector<Event> all;
        opened_.clear();
        for (size_t index = 0; index < events_.size(); index++) {
            size_t variant = 0;
            events_[index].fit_periods_to(bytes / events_.size());
            for (Event &event : events_[index].variants()) {
                const uint32_t copy = events_[index].copy_size(bytes / events_.size(), variant);
                for (Encoding &encoding : event.encodings) {
                    perf_event_attr &attr = encoding.attr;
                    attr.exclude_idle |= drops_idle_ && !pid_0_is_idle_ && !event.may_multiplex();
                    ask_for_samples(attr, !options_.has(PERFATTACH_PROFILE_USER_ONLY),
                                    !options_.has(PERFATTACH_PROFILE_KERNEL_ONLY), copy);
                    attr.sample_type |= common;
                }
                event.counts_losses = counts_losses;
                const perf_event_attr &attr = event.encodings.front().attr;
                opened_.push_back({index, variant++, attr.sample_type, copy, attr.precise_ip != 0});
                all.push_back(std::move(event));
            }
        }
        stack_bytes_ = opened_.front().copy;
        rings_.emplace(kernel_, all, options_.set, bytes, waker);
        for (size_t index = 0; index < opened_.size(); index++) {
            if (opened_[index].variant != 0) {
                set().set_paused(index, true);
            }
        }
    }

    // A ring does not say which event has lost a record. So if there are several, what the first
    // has lost is among its unsampled events.
    void count_losses() {
        const RingEvent &first = events_.front();
        const uint64_t more = std::max(rings_->lost(), lost_) - lost_;
        lost_ += more;
        if (events_.size() == 1) {
            lost_events_ += lossy_period_ != 0 || first.received() == 0
                                ? more * lossy_period_
                                : multiply_divide(more, first.weight(), first.received());
        }
        lossy_period_ = first.period_of(first.current());
    }

    void choose_periods() {
        uint64_t reported_lost = 0;
        for (const Rings::Ring &ring : rings_->rings()) {
            reported_lost += ring.lost;
        }
        for (size_t first = 0; first < opened_.size(); first++) {
            RingEvent &event = events_[opened_[first].event];
            const size_t before = event.current();
            if (opened_[first].variant == 0 &&
                event.choose_period(reported_lost, changes_.forks())) {
                set().set_paused(first + event.current(), false);
                set().set_paused(first + before, true);
                count_losses();
                stack_bytes_ = std::min(stack_bytes_, opened_[first + event.current()].copy);
            }
        }
    }

    void pass_on(Rings::Ring &ring, const Consumer &consume) {
        const std::span<const std::byte> record = ring.buffer.front(spare_);
        const size_t index = rings_->event_with_id(ring.buffer.word(ids_word() + 2));
        const Opened &opened = opened_[index];
        auto sample = decode_sample(record, {opened.sample_type, most_frames_});
        if (!sample) {
            ring.lost += decode_loss(record).value_or(0);
            return;
        }
        RingEvent &event = events_[opened.event];
        const uint64_t period = event.receive(opened.variant, sample->period);
        if ((only_pid_ != 0 && sample->pid != only_pid_) ||
            (drops_idle_ && pid_0_is_idle_ && is_idle(ring.buffer))) {
            return;
        }
        const uint64_t weight = event.weigh(period, opened.variant != 0 && changes_.forks() != 0 &&
                                                        !was_seen(ring, sample->tid, opened.event));
        if (sample->cgroup_id) {
            *sample->cgroup_id |= v1_mark_;
        }
        if (!opened.is_precise) {
            sample->precise_address.reset();
        }
        if (weight != 0) {
            sample->values = {1, weight};
            sample->event = opened.event;
            consume(*sample);
        }
    }

    // A task has a separate event on each CPU, so the key includes the ring.
    bool was_seen(const Rings::Ring &ring, pid_t tid, size_t event) {
        const uint64_t key =
            ((ring.owner * PERFATTACH_PROFILER_MAX_EVENTS + event) * 0x9e3779b97f4a7c15) + tid;
        return std::exchange(seen_[key % seen_.size()], key) == key;
    }

    // Uses the record's raw ids, in which a reaped task has -1 and not 0.
    bool is_idle(const RingBuffer &ring) const { return ring.word(ids_word()) == 0; }

    const Kernel &kernel_;
    const ProfilerOptions &options_;
    bool drops_idle_;
    bool pid_0_is_idle_;
    pid_t only_pid_; // before Linux 5.13, children inherit a process's events
    uint64_t v1_mark_;
    ChangeFeed changes_;
    size_t most_frames_;
    std::vector<RingEvent> events_;
    std::vector<Opened> opened_;
    std::optional<PolledWaits> waits_;
    std::optional<Rings> rings_;
    std::array<uint64_t, 4096> seen_{};
    uint64_t lossy_period_ = 0; // of the samples that are lost from now on
    uint64_t lost_ = 0;
    uint64_t lost_events_ = 0;
    uint32_t stack_bytes_ = 0; // the smallest that has been used
    std::string remedy_;       // for a copy that larger rings would lengthen
    uint64_t records_ = 0;
    std::vector<Rings::Ring *> waiting_;
    std::vector<std::byte> spare_;
};

} // namespace

std::unique_ptr<SampleSource> open_ring_source(const SourceContext &context) {
    const ProfilerOptions &options = context.options;
    const auto refuse = [](std::string_view what) {
        return Error(EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
                     "the ring source cannot {}; use the BPF source", what);
    };
    if (options.is_by_namespace()) {
        throw refuse("filter by mount namespace");
    }
    if (context.view.is_foreign) {
        throw refuse("follow the procfs of another pid namespace");
    }
    const Kernel &kernel = context.kernel;
    const std::vector<ProfilerOptions> by_event = options.by_event(kernel);
    std::vector<RingEvent> events(by_event.begin(), by_event.end());
    std::vector<RingEvent> with_one_period = events;
    std::ranges::for_each(with_one_period, &RingEvent::keep_one_period);
    const SetOptions changes = scope_of_changes(options, context.view);
    const size_t threads = options.is_task() ? Target(kernel, changes).threads().size() : 0;
    size_t for_records = descriptors_for_task_records(kernel, changes);
    if (options.is_wall()) {
        const size_t polled = options.scope == PERFATTACH_PROFILER_SCOPE_THREAD ? 1 : threads;
        for_records +=
            descriptors_for_task_records(kernel, options.set) + (polled * ThreadFiles::descriptors);
    }
    if (for_records + descriptors_for_samples(context, events) > descriptor_limit()) {
        events = with_one_period;
    }
    return open_within_descriptors(
        kernel, for_records + descriptors_for_samples(context, with_one_period), threads, [&] {
            return std::make_unique<RingSource>(kernel, options, context.view, context.waker,
                                                std::move(events));
        });
}

} // namespace perfattach
