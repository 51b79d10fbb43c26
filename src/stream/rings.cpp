// SPDX-License-Identifier: MIT
#include "stream/rings.hpp"

#include <bit>

namespace perfattach {
namespace {

std::vector<EventGroup> with_watermark(const std::vector<Event> &events, size_t bytes) {
    std::vector<EventGroup> groups;
    for (const Event &event : events) {
        for (Encoding &encoding : groups.emplace_back(1, event).front().encodings) {
            encoding.attr.watermark = 1;
            encoding.attr.wakeup_watermark = bytes / 4;
        }
    }
    return groups;
}

void control(const Kernel &kernel, int event, unsigned long request, unsigned long argument) {
    if (const int code = kernel.control(event, request, argument)) {
        throw system_error(code, "set up a ring buffer");
    }
}

Event dummy_event(const perf_event_attr &attr) {
    return {.name = "dummy", .encodings = {{attr}}, .mode_is_set = true};
}

SetOptions on_every_cpu(SetOptions scope) {
    scope.cpus.reset();
    scope.sample_hz = scope.sample_period = 0;
    return scope;
}

} // namespace

uint64_t event_id(const Kernel &kernel, int event) {
    uint64_t id = 0;
    control(kernel, event, PERF_EVENT_IOC_ID, reinterpret_cast<uintptr_t>(&id));
    return id;
}

void redirect_records(const Kernel &kernel, int event, int ring_owner) {
    control(kernel, event, PERF_EVENT_IOC_SET_OUTPUT, ring_owner);
}

void open_for_task_records(std::optional<Rings> &rings, const Kernel &kernel,
                           const perf_event_attr &attr, SetOptions scope, size_t memory,
                           const Waker &waker) {
    constexpr size_t most_per_cpu = size_t{128} * 1024;
    constexpr size_t least_per_cpu = size_t{8} * 1024;
    scope = on_every_cpu(std::move(scope));
    const Event event = dummy_event(attr);
    const size_t share = memory / OnlineCpus(kernel).list().size();
    open_within_locked_memory(
        Rings::size_within(std::clamp(share, least_per_cpu, most_per_cpu)), least_per_cpu,
        [&](size_t bytes) { rings.emplace(kernel, std::vector{event}, scope, bytes, waker); });
}

size_t descriptors_for_task_records(const Kernel &kernel, SetOptions scope) {
    return Set::descriptors_needed(kernel, {{dummy_event(dummy_attr())}},
                                   on_every_cpu(std::move(scope)));
}

Rings::Rings(const Kernel &kernel, const std::vector<Event> &events, SetOptions options,
             size_t bytes, const Waker &waker)
    : kernel_(kernel), bytes_(bytes), waker_(waker), event_count_(events.size()),
      set_(kernel, with_watermark(events, bytes), std::move(options)) {
    map_rings();
}

std::map<int, std::vector<perf_set_fd>> Rings::events_by_cpu() {
    std::map<int, std::vector<perf_set_fd>> events;
    for (size_t index = 0; index < event_count_; index++) {
        for (const perf_set_fd &event : set_.borrow_fds(index)) {
            events[event.cpu].push_back(event);
        }
    }
    return events;
}

size_t Rings::event_with_id(uint64_t id) const {
    const auto found = later_events_.find(id);
    return found == later_events_.end() ? 0 : found->second;
}

size_t Rings::size_within(size_t bytes) {
    return std::max<size_t>(std::bit_floor(bytes), getpagesize());
}

void Rings::refresh() {
    std::erase_if(rings_, [&](Ring &ring) {
        ring.buffer.load_head();
        const bool is_done = ring.is_stale && ring.buffer.empty();
        lost_in_dropped_rings_ += is_done ? std::max(ring.lost, ring.counted) : 0;
        return is_done;
    });
    set_.refresh();
    map_rings();
}

// A read of the set can also replace events, so rings are matched to events by id.
void Rings::map_rings() {
    std::ranges::for_each(rings_, [](Ring &ring) { ring.is_stale = true; });
    for (const auto &[cpu, events] : events_by_cpu()) {
        const int first = events.front().fd;
        if (Ring *ring = ring_of(first)) {
            ring->is_stale = false;
            continue;
        }
        Ring ring{RingBuffer(first, bytes_), event_id(kernel_, first)};
        for (const perf_set_fd &other : std::span(events).subspan(1)) {
            redirect_records(kernel_, other.fd, first);
            if (other.event != 0) {
                later_events_[event_id(kernel_, other.fd)] = other.event;
            }
        }
        waker_.watch(first);
        rings_.push_back(std::move(ring));
    }
}

Rings::Ring *Rings::ring_of(int event) {
    const auto found = std::ranges::find(rings_, event_id(kernel_, event), &Ring::owner);
    return found == rings_.end() ? nullptr : &*found;
}

// A ring reports a loss only with the next record that fits, and after a stop there is none.
uint64_t Rings::lost() {
    for (const auto &[cpu, events] : events_by_cpu()) {
        uint64_t counted = 0;
        for (const perf_set_fd &event : events) {
            std::array<uint64_t, 4> words{}; // the last stays 0 without PERF_FORMAT_LOST
            read_event(event.fd, words);
            counted += words.back();
        }
        if (Ring *ring = ring_of(events.front().fd)) {
            ring->counted = counted;
        }
    }
    uint64_t lost = lost_in_dropped_rings_;
    for (const Ring &ring : rings_) {
        lost += std::max(ring.lost, ring.counted);
    }
    return lost;
}

} // namespace perfattach
