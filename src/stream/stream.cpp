// SPDX-License-Identifier: MIT
#include "stream/stream.hpp"

#include "kernel/perf/tracefs.hpp"
#include "stream/rings.hpp"

#include <fcntl.h>
#include <poll.h>

namespace perfattach {
namespace {

constexpr std::chrono::milliseconds refresh_interval{250};

// A record is due at the second tick after it was written, which leaves a third of the delay spare.
std::chrono::nanoseconds tick_period(const StreamOptions &options) {
    return std::min<std::chrono::nanoseconds>(std::chrono::nanoseconds(options.delay) / 3,
                                              refresh_interval);
}

size_t default_buffer_bytes(const Kernel &kernel) {
    constexpr size_t mebibyte = 1 << 20;
    return Rings::size_within(
        std::clamp(64 * mebibyte / OnlineCpus(kernel).list().size(), mebibyte / 4, 4 * mebibyte));
}

} // namespace

Stream::Stream(const Kernel &kernel, std::vector<EventGroup> events, SetOptions set_options,
               const StreamOptions &options)
    : ticker_("perfattach-tick", tick_period(options), [this] { tick(); }) {
    // Go's poller takes only a descriptor that does not block.
    fcntl(waker_.fd().get(), F_SETFL, O_NONBLOCK);
    options.ask_for_records(kernel, set_options, events);
    size_t count = 0;
    for (const EventGroup &group : events) {
        count += group.size();
    }
    // The kernel shares a ring only among the events of one CPU.
    set_options.flags |= PERF_SET_PER_CPU;
    const size_t bytes =
        options.buffer_bytes != 0 ? options.buffer_bytes : default_buffer_bytes(kernel);
    open_within_locked_memory(bytes, options.buffer_bytes, [&](size_t each) {
        set_options.output = &buffers_.emplace(kernel, options, each, count, waker_);
        set_.emplace(kernel, events, set_options);
    });
    describe_events(kernel, options);
    buffers_->set_running(set_options.has(PERF_SET_START_ON_EXEC));
    reader_.emplace(*buffers_, *set_, options, events.front().front().counts_losses);
    is_open_ = true;
}

void Stream::describe_events(const Kernel &kernel, const StreamOptions &options) {
    std::vector<perf_set_group> groups(set_->info().groups);
    OutArray out(groups.data(), groups.size(), sizeof(perf_set_group));
    set_->describe_groups(out);
    std::optional<Tracefs> tracefs;
    std::vector<std::vector<uint32_t>> members;
    for (const perf_set_group &group : groups) {
        members.resize(members.size() + group.events);
        for (uint32_t index = group.first_event; index < members.size(); index++) {
            const Event &event = set_->event(index);
            const bool has_payload =
                event.is_opened() && (options.fields & PERFATTACH_FIELD_RAW) != 0;
            if (has_payload && event.has_arguments()) {
                formats_.emplace_back(event.definition->format(), event.sites);
            } else if (has_payload && event.source == Source::tracepoint &&
                       !event.subject.empty()) {
                formats_.emplace_back(
                    (tracefs ? *tracefs : tracefs.emplace(kernel)).format(event.subject));
            } else {
                formats_.emplace_back();
            }
            if (event.is_opened()) {
                members[group.first_event].push_back(index);
            }
        }
    }
    buffers_->set_members(std::move(members));
}

perf_set &Stream::set() {
    fork_guard_.require();
    return *set_;
}

void Stream::start() {
    const ForkGuard::Lock lock(fork_guard_, mutex_);
    // A start may reopen the events, which misses nothing unless they were running.
    buffers_->set_running(false);
    set_->start();
    buffers_->set_running(true);
    reader_->note_start();
}

void Stream::stop() {
    const ForkGuard::Lock lock(fork_guard_, mutex_);
    set_->stop();
    buffers_->set_running(false);
    // The stop may have interrupted a CPU between counting a hit and writing its sample.
    pause_briefly();
    reader_->note_stop();
    is_signalled_ = false;
    signal();
}

// The caller holds the lock.
void Stream::signal() {
    if (!std::exchange(is_signalled_, true)) {
        waker_.wake();
    }
}

void Stream::tick() noexcept {
    if (!is_open_) {
        return;
    }
    try {
        {
            const ForkGuard::Lock lock(fork_guard_, mutex_);
            // The caller may have started or stopped the set itself.
            buffers_->set_running(set_->is_running());
            reader_->tick();
            if (reader_->is_due()) {
                is_signalled_ = false; // an edge-triggered poller needs a new edge
                signal();
            }
        }
        if (const uint64_t now = monotonic_now(); now >= refresh_at_) {
            refresh_at_ = now + std::chrono::nanoseconds(refresh_interval).count();
            set_->refresh();
        }
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
        // The next tick tries again, and the set flags its counts meanwhile.
    }
}

void Stream::read(RecordBatch &batch, int timeout_ms) {
    constexpr uint64_t millisecond = second / 1000;
    const uint64_t deadline = timeout_ms > 0 ? monotonic_now() + (timeout_ms * millisecond) : 0;
    for (;;) {
        {
            const ForkGuard::Lock lock(fork_guard_, mutex_);
            bool is_done = reader_->fill(batch);
            if (is_done) {
                waker_.wait(std::chrono::milliseconds(0));
                is_signalled_ = false;
                // That may have taken a wakeup for records that the batch lacks.
                is_done = !reader_->has_more();
            }
            if (!is_done) {
                signal();
            }
            if (batch.size() > 0) {
                return;
            }
            if (!is_done) {
                continue;
            }
        }
        const uint64_t left = deadline - std::min(deadline, monotonic_now());
        pollfd wanted{waker_.fd().get(), POLLIN};
        if ((timeout_ms >= 0 && left == 0) ||
            poll(&wanted, 1,
                 timeout_ms < 0 ? -1 : static_cast<int>((left + millisecond - 1) / millisecond)) <
                0) {
            return;
        }
    }
}

const PayloadFormat &Stream::payload_format(size_t event) const {
    if (event >= formats_.size()) {
        throw invalid_argument("there is no event {}; the stream has {}, numbered from 0", event,
                               formats_.size());
    }
    return formats_[event];
}

perfattach_stream_info Stream::info() {
    const auto lock = fork_guard_.lock(mutex_);
    return {reader_->delivered(), reader_->lost(), buffers_->bytes(), waker_.fd().get()};
}

} // namespace perfattach
