// SPDX-License-Identifier: MIT
#pragma once

#include "set/set.hpp"
#include "stream/stream_buffers.hpp"

namespace perfattach {

// Moves records from a stream's rings into batches. One thread uses it at a time.
//
// A CPU takes a sample's time before it writes the sample, so the newest records of one CPU may be
// older than those that another has already written. An ordered stream therefore delivers a record
// only once it has been in its ring for a tick, or a quarter of the ring has been written after it.
class StreamReader {
public:
    // `counts_losses` says whether the set's events have PERF_FORMAT_LOST.
    StreamReader(StreamBuffers &buffers, Set &set, const StreamOptions &options,
                 bool counts_losses);

    // Notes what has settled. Call it at even intervals.
    void tick();
    // Whether fill() has anything to do.
    bool is_due();
    // Whether a ring has filled so far since fill() that it cannot wait for its next wakeup. It
    // does not allocate.
    bool has_more();
    // Returns false if it ended for lack of room, or has more to do at once.
    bool fill(RecordBatch &batch);

    // Nothing more is written, so nothing is held back, and a last record says so.
    void note_stop();
    void note_start() { is_stopping_ = false; }

    uint64_t delivered() const { return delivered_; }
    uint64_t lost() const { return lost_; }

private:
    void find_due();
    bool drain(RecordBatch &batch);
    bool merge(RecordBatch &batch);
    uint64_t time_of_front(const CpuRing &ring) const;
    bool take(CpuRing &ring, RecordBatch &batch);
    void take_other(CpuRing &ring, std::span<const std::byte> record, RecordBatch &batch);
    void keep_in_order(RecordBatch &batch);
    void add_notice(RecordBatch &batch, perfattach_record_kind kind, int cpu, uint32_t event,
                    uint64_t lost = 0);
    void ask_for_losses(CpuRing &ring, const RecordBatch &batch);
    bool report_news(CpuRing &ring, RecordBatch &batch);

    StreamBuffers &buffers_;
    Set &set_;
    bool is_ordered_;
    bool has_times_;
    bool counts_losses_;
    std::vector<std::byte> spare_;
    std::vector<CpuRing *> heap_;
    size_t first_ring_ = 0; // an unordered read starts where the last one ended
    uint64_t latest_ = 0;
    uint64_t latest_before_batch_ = 0;
    bool is_stopping_ = false;
    uint64_t delivered_ = 0;
    uint64_t lost_ = 0;
};

} // namespace perfattach
