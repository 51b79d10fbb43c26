// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/waker.hpp"
#include "kernel/perf/ring_buffer.hpp"
#include "stream/record_layout.hpp"
#include "stream/stream_options.hpp"

#include <atomic>
#include <map>
#include <mutex>

namespace perfattach {

// One CPU's ring, and how far its reader has come.
struct CpuRing {
    CpuRing(Fd owner_event, size_t bytes, int number, size_t events)
        : owner(std::move(owner_event)), buffer(owner.get(), bytes), cpu(number), layouts(events),
          lost(events), reported(events) {}

    static constexpr size_t longest_record = size_t{1} << 16;

    bool is_owing() const { return buffer.tail() < due; }
    // Gives the kernel the room of the records that have been read. Until now the ring has been
    // filling, so this is the time to see whether it may have overflowed.
    void release() {
        buffer.release();
        buffer.load_head();
        const uint64_t most_held = buffer.head() - std::exchange(released, buffer.tail());
        may_have_lost |= most_held > buffer.size() - std::min(longest_record, buffer.size() / 2);
    }

    // An event of the ring's own, so that the ring outlasts hotplug and reopened events.
    const Fd owner;
    RingBuffer buffer;
    const int cpu;

    // Positions in the ring.
    uint64_t released = 0;
    uint64_t seen = 0;    // its head at the last tick
    uint64_t settled = 0; // no CPU is still writing a record older than those before this
    uint64_t due = 0;     // the current read delivers at least up to here

    uint64_t next_time = 0; // of its oldest record, during a merge
    uint64_t recent_id = 0;
    const RecordLayout *recent_layout = nullptr; // of the last sample, which had that id
    // By event. On a hybrid machine the CPUs differ in what they give.
    std::vector<const RecordLayout *> layouts;
    std::vector<uint64_t> lost;     // by event, as the kernel last said
    std::vector<uint64_t> reported; // by event, as the caller has been told
    bool may_have_lost = false;     // since the kernel last said
    bool has_news = false;          // a loss or gap is waiting to be delivered
    bool has_gap = false;
};

// The rings of a stream. The set connects its events to them, from any thread. One reader at a time
// uses the rest.
class StreamBuffers final : public RecordOutput {
public:
    // The waker wakes each time that a quarter of a ring has been written.
    StreamBuffers(const Kernel &kernel, const StreamOptions &options, size_t bytes, size_t events,
                  const Waker &waker);

    void connect(const Fd &event, const perf_event_attr &attr, size_t index, int cpu) override;
    // Gives each event the indices of its group's members.
    void set_members(std::vector<std::vector<uint32_t>> members) { members_ = std::move(members); }
    // An event that is connected while the stream runs has missed some time.
    void set_running(bool is_running) { is_running_ = is_running; }

    size_t bytes() const { return bytes_; }
    // Makes the records written so far visible, with the rings and events that they need.
    void load_heads();
    const std::vector<CpuRing *> &rings() const { return rings_; }

    // The layout of the sample or throttle record with this id, or null if it is not the set's.
    const RecordLayout *layout_for(CpuRing &ring, uint64_t id) const {
        return id == ring.recent_id ? ring.recent_layout : find_layout(ring, id);
    }
    // Every sample has its time at this index, and this says whether it starts with an id.
    size_t time_word() const { return time_word_; }
    bool samples_have_ids() const { return samples_have_ids_; }

    // Before Linux 6.0 a loss shows only in the ring, before its next record. This causes one, and
    // returns false if it cannot.
    bool write_a_record(const CpuRing &ring) const;

private:
    struct Connection {
        uint64_t id;
        uint32_t event;
        CpuRing *ring;
        perf_event_attr attr;
        bool follows_gap;
    };

    void adopt(const Connection &connection);
    const RecordLayout *find_layout(CpuRing &ring, uint64_t id) const;

    const Kernel &kernel_;
    uint32_t fields_;
    size_t bytes_;
    size_t events_;
    const Waker &waker_;

    std::mutex mutex_; // guards the next two
    std::map<int, CpuRing> by_cpu_;
    std::vector<Connection> new_connections_;
    std::atomic<bool> has_new_connections_ = false;
    std::atomic<bool> is_running_ = false;

    std::vector<CpuRing *> rings_;
    std::vector<std::vector<uint32_t>> members_;
    std::map<std::pair<uint32_t, uint64_t>, RecordLayout> layouts_; // by event and sample type
    size_t time_word_ = 0;
    bool samples_have_ids_ = false;
    std::vector<std::pair<uint64_t, uint32_t>> ids_; // ascending
};

} // namespace perfattach
