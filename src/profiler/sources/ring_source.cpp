// SPDX-License-Identifier: MIT
// Samples from the perf ring buffer. The events' own scope is the filter, so this needs no more
// privilege than counting does.
#include "kernel/cgroup/cgroup.hpp"
#include "process/containers.hpp"
#include "profiler/sources/periods.hpp"
#include "profiler/sources/polled_waits.hpp"
#include "profiler/sources/source.hpp"
#include "stream/sample_records.hpp"

#include <bit>

namespace perfattach {
namespace {

// A record's size has 16 bits.
constexpr size_t largest_copy = 65528;
constexpr size_t least_ring = size_t{16} * 1024;

// A ring should hold the samples that arrive while the collector waits for a CPU.
size_t samples_to_hold(uint64_t hz, size_t milliseconds) {
    return std::max<size_t>(16, hz * milliseconds / 1000);
}

class RingSource final : public SampleSource {
public:
    RingSource(const Kernel &kernel, const ProfilerOptions &options, const ProcfsView &view,
               const Waker &waker)
        : kernel_(kernel), options_(options), drops_idle_(!options.has(PERFATTACH_PROFILE_IDLE)),
          // Outside the root namespace pid 0 is also every process that we cannot see.
          pid_0_is_idle_(view.pid_namespace == 0),
          only_pid_(options.is_task() && !options.has(PERFATTACH_PROFILE_CHILDREN) ? view.pid : 0),
          v1_mark_(cgroup_hierarchies(kernel_).front().is_v1() ? v1_cgroup_mark : 0),
          changes_(kernel, scope_of_changes(options, view), options.memory_for_changes(), waker),
          choice_(options), clock_period_(options.clock_period), downsampler_(clock_period_),
          layout_{.most_frames = view.most_chain_frames} {
        if (options.is_wall()) {
            waits_.emplace(kernel, options, view, waker);
        }
        const size_t record = std::min<size_t>(options.stack_bytes, largest_copy) + 512;
        const size_t wanted = std::bit_floor(record * samples_to_hold(fastest_hz(), 64));
        const size_t share = options.memory_for_samples() / changes_.rings().rings().size();
        const size_t first_try =
            std::max(std::min(std::max(wanted, size_t{512} * 1024), share), least_ring);
        const auto open_rings = [&] {
            open_within_locked_memory(Rings::size_within(first_try), least_ring,
                                      [&](size_t bytes) { open(bytes, waker); });
        };
        try {
            open_rings();
        } catch (const Error &error) {
            if (error.reason() != PERFATTACH_REASON_FD_LIMIT || !choice_.keep_one()) {
                throw;
            }
            open_rings();
        }
        lossy_period_ = period_of(0);
    }

    perfattach_source kind() const override { return PERFATTACH_SOURCE_RING; }
    uint32_t stack_bytes() const override { return stack_bytes_; }
    size_t memory() const override { return rings_->memory() + (waits_ ? waits_->memory() : 0); }
    // A new process does not wake the collector, and its files are best opened while it is alive.
    std::chrono::milliseconds longest_wait() const override {
        return std::chrono::milliseconds(40);
    }
    Set &set() override { return rings_->set(); }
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
        return {clock_period_ != 0 ? (lost_events_ + clock_period_ - 1) / clock_period_ : lost_,
                weight_ + lost_events_ + downsampled_to_ - downsampled_from_};
    }

private:
    // Other threads map code too, and tasks enter a cgroup with what they have mapped outside.
    static SetOptions scope_of_changes(const ProfilerOptions &options, const ProcfsView &view) {
        SetOptions scope = options.set;
        scope.scope = options.is_task() ? PERF_SET_SCOPE_PROCESS : PERF_SET_SCOPE_SYSTEM;
        scope.pid = view.pid;
        return scope;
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
            if (constexpr size_t often = 64; received_ % often == 0) {
                choose_period();
            }
        }
        choose_period();
    }

    // Records other than samples sort first.
    uint64_t time_of(const RingBuffer &ring) const {
        const bool is_sample =
            std::bit_cast<perf_event_header>(ring.word(0)).type == PERF_RECORD_SAMPLE;
        return is_sample ? ring.word(sample_ids_word(layout_.sample_type) + 1) : 0;
    }

    uint64_t hz_of(uint64_t period) const {
        constexpr uint64_t in_a_burst = 4000;
        return period == 0          ? options_.expected_hz()
               : clock_period_ != 0 ? second / period
                                    : in_a_burst;
    }

    uint64_t fastest_hz() const {
        return hz_of(choice_.periods().empty() ? 0 : std::ranges::min(choice_.periods()));
    }

    // Every record has the full size, so a small ring needs short stack copies. An extra event,
    // whose short period is downsampled to the requested rate, needs room for more records.
    uint32_t copy_size(size_t ring_bytes, size_t index, uint64_t period) const {
        constexpr size_t least_of_extra = size_t{16} << 10;
        const bool is_extra = choice_.periods().size() > 1 && index == (clock_period_ != 0 ? 1 : 0);
        const size_t usual =
            ring_bytes / samples_to_hold(is_extra ? options_.expected_hz() : hz_of(period), 32);
        const size_t extra =
            ring_bytes / samples_to_hold(hz_of(period), clock_period_ != 0 ? 48 : 250);
        const size_t fitting = is_extra ? std::min(usual, std::max(extra, least_of_extra)) : usual;
        return std::min<size_t>(
            {options_.stack_bytes, largest_copy, std::max<size_t>(fitting, 512) / 8 * 8});
    }

    void open(size_t bytes, const Waker &waker) {
        std::vector<Event> events;
        for (const uint64_t period : choice_.periods()) {
            events.push_back(with_period(options_.event, period));
        }
        if (events.empty()) {
            events.push_back(options_.event);
        }
        const uint64_t cgroup = samples_show_cgroups(kernel_) ? PERF_SAMPLE_CGROUP : 0;
        const bool counts_losses = events_count_losses(kernel_);
        copies_.clear();
        for (size_t index = 0; index < events.size(); index++) {
            Event &event = events[index];
            const uint32_t copy = copy_size(bytes, index, period_of(index));
            for (Encoding &encoding : event.encodings) {
                perf_event_attr &attr = encoding.attr;
                attr.freq = choice_.periods().empty() && options_.set.sample_hz != 0;
                attr.exclude_idle |= drops_idle_ && !pid_0_is_idle_ && !event.may_multiplex();
                ask_for_samples(attr, !options_.has(PERFATTACH_PROFILE_USER_ONLY),
                                !options_.has(PERFATTACH_PROFILE_KERNEL_ONLY), copy);
                layout_.sample_type = attr.sample_type |= cgroup;
            }
            event.counts_losses = counts_losses;
            copies_.push_back(copy);
        }
        stack_bytes_ = copies_.front();
        rings_.emplace(kernel_, events, options_.set, bytes, waker);
        for (size_t index = 1; index < events.size(); index++) {
            set().set_paused(index, true);
        }
    }

    // Returns 0 if the event was opened as the caller gave it.
    uint64_t period_of(size_t event) const {
        return choice_.periods().empty() ? 0 : choice_.periods()[event];
    }

    void count_losses() {
        const uint64_t more = std::max(rings_->lost(), lost_) - lost_;
        lost_ += more;
        lost_events_ += lossy_period_ != 0 || received_ == 0
                            ? more * lossy_period_
                            : multiply_divide(more, weight_, received_);
        lossy_period_ = period_of(choice_.current());
    }

    void choose_period() {
        const size_t before = choice_.current();
        uint64_t reported_lost = 0;
        for (const Rings::Ring &ring : rings_->rings()) {
            reported_lost += ring.lost;
        }
        if (choice_.update(monotonic_now(), weight_ + reported_lost, changes_.forks())) {
            set().set_paused(choice_.current(), false);
            set().set_paused(before, true);
            count_losses();
            stack_bytes_ = std::min(stack_bytes_, copies_[choice_.current()]);
        }
        downsampler_.set_period(choice_.sufficient_period());
    }

    void pass_on(Rings::Ring &ring, const Consumer &consume) {
        const std::span<const std::byte> record = ring.buffer.front(spare_);
        auto sample = decode_sample(record, layout_);
        if (!sample) {
            ring.lost += decode_loss(record).value_or(0);
            return;
        }
        const size_t event = rings_->event_with_id(sample->event_id);
        if (sample->period == 0) {
            sample->period =
                choice_.periods().empty() ? options_.set.sample_period : period_of(event);
        }
        received_++;
        weight_ += sample->period;
        if ((only_pid_ != 0 && sample->pid != only_pid_) ||
            (drops_idle_ && pid_0_is_idle_ && is_idle(ring.buffer))) {
            return;
        }
        // On average a task exits with half a period unsampled, so add that to its first sample.
        const bool is_first = event != 0 && changes_.forks() != 0 && !was_seen(ring, sample->tid);
        downsampled_from_ += sample->period;
        const uint64_t weight =
            downsampler_.weigh(sample->period + (is_first ? sample->period / 2 : 0));
        downsampled_to_ += weight;
        if (sample->cgroup_id) {
            *sample->cgroup_id |= v1_mark_;
        }
        if (weight != 0) {
            sample->values = {1, weight};
            consume(*sample);
        }
    }

    // A task has a separate event on each CPU, so the key includes the ring.
    bool was_seen(const Rings::Ring &ring, pid_t tid) {
        const uint64_t key = (ring.owner * 0x9e3779b97f4a7c15) + tid;
        return std::exchange(seen_[key % seen_.size()], key) == key;
    }

    // Uses the record's raw ids, in which a reaped task has -1 and not 0.
    bool is_idle(const RingBuffer &ring) const {
        return ring.word(sample_ids_word(layout_.sample_type)) == 0;
    }

    const Kernel &kernel_;
    const ProfilerOptions &options_;
    bool drops_idle_;
    bool pid_0_is_idle_;
    pid_t only_pid_; // before Linux 5.13, children inherit a process's events
    uint64_t v1_mark_;
    ChangeFeed changes_;
    PeriodChoice choice_;
    uint64_t clock_period_;
    Downsampler downsampler_;
    SampleLayout layout_;
    std::optional<PolledWaits> waits_;
    std::optional<Rings> rings_;
    std::array<uint64_t, 4096> seen_{};
    uint64_t lossy_period_ = 0; // of the samples that are lost from now on
    uint64_t lost_ = 0;
    uint64_t lost_events_ = 0;
    std::vector<uint32_t> copies_; // by event
    uint32_t stack_bytes_ = 0;     // the smallest that has been used
    uint64_t received_ = 0;
    uint64_t weight_ = 0;
    uint64_t downsampled_from_ = 0;
    uint64_t downsampled_to_ = 0;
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
    return std::make_unique<RingSource>(context.kernel, options, context.view, context.waker);
}

} // namespace perfattach
