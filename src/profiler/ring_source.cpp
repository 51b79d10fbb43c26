// SPDX-License-Identifier: MIT
// Samples from the perf ring buffer. The events' own scope is the filter, so no privilege is needed
// beyond that to count.
#include "kernel/cgroup.hpp"
#include "process/containers.hpp"
#include "profiler/records.hpp"
#include "profiler/source.hpp"

#include <bit>

namespace perfattach {
namespace {

// A record's size has 16 bits.
constexpr size_t largest_copy = 65528;
constexpr size_t least_ring = size_t{16} * 1024;

// How many samples a ring should hold: at least what comes while the collector waits for a CPU.
size_t samples_to_hold(const ProfilerOptions &options, size_t milliseconds) {
    return std::max<size_t>(16, options.expected_hz() * milliseconds / 1000);
}

class RingSource : public SampleSource {
public:
    RingSource(const ProfilerOptions &options, const Viewpoint &view, const Doorbell &doorbell)
        : options_(options), drops_idle_(!options.has(PERFATTACH_PROFILE_IDLE)),
          // Outside the root namespace pid 0 is also every process that we cannot see.
          pid_0_is_idle_(view.pid_namespace == 0),
          only_pid_(options.is_task() && !options.has(PERFATTACH_PROFILE_CHILDREN) ? view.pid : 0),
          v1_mark_(cgroup_hierarchies(Kernel::real()).front().is_v1() ? v1_cgroup_mark : 0),
          changes_(scope_of_changes(options, view), options.memory_for_changes(), doorbell) {
        const size_t record = std::min<size_t>(options.stack_bytes, largest_copy) + 512;
        const size_t wanted = std::bit_floor(record * samples_to_hold(options, 64));
        const size_t share = options.memory_for_samples() / changes_.rings().rings().size();
        const size_t first_try =
            std::max(std::min(std::max(wanted, size_t{512} * 1024), share), least_ring);
        open_within_locked_memory(Rings::size_within(first_try), least_ring,
                                  [&](size_t bytes) { open(bytes, doorbell); });
    }

    perfattach_source kind() const override { return PERFATTACH_SOURCE_RING; }
    uint32_t stack_bytes() const override { return stack_bytes_; }
    size_t memory() const override { return rings_->memory(); }
    // Nothing rings for a new process, and its files are best opened while it lives.
    std::chrono::milliseconds patience() const override { return std::chrono::milliseconds(40); }
    Set &set() override { return rings_->set(); }
    ChangeFeed *changes() override { return &changes_; }
    void refresh() override { rings_->refresh(); }

    void drain(const Sink &sink) override {
        const auto is_later = [](const Rings::Ring *a, const Rings::Ring *b) {
            return time_of(a->buffer) > time_of(b->buffer);
        };
        waiting_.clear();
        for (Rings::Ring &ring : rings_->rings()) {
            if (ring.buffer.look(); !ring.buffer.empty()) {
                waiting_.push_back(&ring);
            }
        }
        std::ranges::make_heap(waiting_, is_later);
        while (!waiting_.empty()) {
            std::ranges::pop_heap(waiting_, is_later);
            Rings::Ring &ring = *waiting_.back();
            pass_on(ring, sink);
            ring.buffer.pop();
            if (ring.buffer.empty()) {
                waiting_.pop_back();
            } else {
                std::ranges::push_heap(waiting_, is_later);
            }
        }
    }

    Losses losses() override {
        const uint64_t lost = rings_->lost();
        return {lost, weight_ + (received_ == 0 ? 0 : multiply_divide(lost, weight_, received_))};
    }

private:
    // Other threads map code too, and tasks enter a cgroup with what they have mapped outside.
    static SetOptions scope_of_changes(const ProfilerOptions &options, const Viewpoint &view) {
        SetOptions scope = options.set;
        scope.scope = options.is_task() ? PERF_SET_SCOPE_PROCESS : PERF_SET_SCOPE_SYSTEM;
        scope.pid = view.pid;
        return scope;
    }

    // Other records go first.
    static uint64_t time_of(const PerfRing &ring) {
        const bool is_sample =
            std::bit_cast<perf_event_header>(ring.word(0)).type == PERF_RECORD_SAMPLE;
        return is_sample ? ring.word(sample_time_word) : 0;
    }

    void open(size_t bytes, const Doorbell &doorbell) {
        // Every record has the full size, so a small ring must make do with short copies.
        stack_bytes_ = std::min<size_t>(
            {options_.stack_bytes, largest_copy,
             std::max<size_t>(bytes / samples_to_hold(options_, 32), 512) / 8 * 8});
        Event event = options_.event;
        const uint64_t cgroup = samples_show_cgroups(Kernel::real()) ? PERF_SAMPLE_CGROUP : 0;
        for (Encoding &encoding : event.encodings) {
            perf_event_attr &attr = encoding.attr;
            attr.freq = options_.set.sample_hz != 0;
            attr.exclude_idle |= drops_idle_ && !pid_0_is_idle_ && !event.may_multiplex();
            ask_for_samples(attr, !options_.has(PERFATTACH_PROFILE_USER_ONLY),
                            !options_.has(PERFATTACH_PROFILE_KERNEL_ONLY), stack_bytes_);
            sample_type_ = attr.sample_type |= cgroup;
        }
        event.counts_losses = events_count_losses(Kernel::real());
        rings_.emplace(std::move(event), options_.set, bytes, doorbell);
    }

    void pass_on(Rings::Ring &ring, const Sink &sink) {
        const std::span<const std::byte> record = ring.buffer.front(spare_);
        auto sample = decode_sample(record, sample_type_);
        if (!sample) {
            ring.lost += decode_loss(record).value_or(0);
            return;
        }
        sample->period = sample->period != 0 ? sample->period : options_.set.sample_period;
        received_++;
        weight_ += sample->period;
        if (only_pid_ != 0 && sample->pid != only_pid_) {
            return;
        }
        sample->cgroup_id |= sample->cgroup_id != 0 ? v1_mark_ : 0;
        if (!drops_idle_ || !pid_0_is_idle_ || !is_idle(ring.buffer)) {
            sink(*sample);
        }
    }

    // By the ids as they are in the record, where a reaped task has -1.
    static bool is_idle(const PerfRing &ring) { return ring.word(1) == 0; }

    const ProfilerOptions &options_;
    bool drops_idle_;
    bool pid_0_is_idle_;
    pid_t only_pid_; // before Linux 5.13, children inherit a process's events
    uint64_t v1_mark_;
    ChangeFeed changes_;
    std::optional<Rings> rings_;
    uint32_t stack_bytes_ = 0;
    uint64_t sample_type_ = 0;
    uint64_t received_ = 0;
    uint64_t weight_ = 0;
    std::vector<Rings::Ring *> waiting_;
    std::vector<std::byte> spare_;
};

} // namespace

std::unique_ptr<SampleSource> open_ring_source(const ProfilerOptions &options,
                                               const Viewpoint &view, const Doorbell &doorbell) {
    const auto refuse = [](std::string_view what) {
        return Error(EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
                     "the ring source cannot {}; use the BPF source", what);
    };
    if (options.is_by_namespace()) {
        throw refuse("filter by mount namespace");
    }
    if (view.is_foreign) {
        throw refuse("follow the procfs of another pid namespace");
    }
    if (options.event.is_probe() && options.set.inherits()) {
        throw Error(
            EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED,
            "the kernel cannot pass a probe on to new threads; profile a thread or a cgroup");
    }
    return std::make_unique<RingSource>(options, view, doorbell);
}

} // namespace perfattach
