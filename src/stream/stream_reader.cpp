// SPDX-License-Identifier: MIT
#include "stream/stream_reader.hpp"

#include "stream/record_reader.hpp"
#include "stream/sample_records.hpp"

namespace perfattach {
namespace {

perf_event_header header_of_front(const CpuRing &ring) {
    return std::bit_cast<perf_event_header>(ring.buffer.word(0));
}

bool is_exec(perf_event_header header) {
    return header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
}

bool is_throttling(uint32_t type) {
    return type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE;
}

} // namespace

StreamReader::StreamReader(StreamBuffers &buffers, Set &set, const StreamOptions &options,
                           bool counts_losses)
    : buffers_(buffers), set_(set), is_ordered_(options.is_ordered),
      has_times_((options.fields & PERFATTACH_FIELD_TIME) != 0), counts_losses_(counts_losses),
      spare_(CpuRing::longest_record) {
    buffers_.load_heads();
    heap_.reserve(buffers_.rings().size());
}

void StreamReader::tick() {
    buffers_.load_heads();
    for (CpuRing *ring : buffers_.rings()) {
        ring->settled = std::exchange(ring->seen, ring->buffer.head());
    }
}

void StreamReader::note_stop() {
    buffers_.load_heads();
    is_stopping_ = true;
    for (CpuRing *ring : buffers_.rings()) {
        ring->may_have_lost |= counts_losses_;
    }
}

void StreamReader::find_due() {
    buffers_.load_heads();
    for (CpuRing *ring : buffers_.rings()) {
        const RingBuffer &buffer = ring->buffer;
        const uint64_t held_back = is_ordered_ && !is_stopping_ ? buffer.size() / 4 : 0;
        ring->due = std::max(ring->settled, buffer.head() - std::min(buffer.head(), held_back));
    }
    // The heads were not loaded at one instant, and the merge must see all that is older than what
    // is due.
    buffers_.load_heads();
}

bool StreamReader::is_due() {
    find_due();
    return is_stopping_ || std::ranges::any_of(buffers_.rings(), [](const CpuRing *ring) {
               return ring->is_owing() || ring->has_news ||
                      (ring->may_have_lost && ring->buffer.empty());
           });
}

bool StreamReader::has_more() {
    return std::ranges::any_of(buffers_.rings(), [](CpuRing *ring) {
        ring->buffer.load_head();
        return ring->buffer.head() - ring->buffer.tail() > ring->buffer.size() / 8 * 3;
    });
}

bool StreamReader::fill(RecordBatch &batch) {
    find_due();
    heap_.reserve(buffers_.rings().size());
    latest_before_batch_ = latest_;
    const auto report = [&](CpuRing *ring) { return report_news(*ring, batch); };
    bool is_done = std::ranges::all_of(buffers_.rings(), report) &&
                   (is_ordered_ ? merge(batch) : drain(batch));
    for (CpuRing *ring : buffers_.rings()) {
        ring->release();
    }
    if (!is_done && batch.size() == 0) {
        throw Error(
            ERANGE, PERFATTACH_REASON_CAPACITY,
            "the next record's data does not fit; pass PERFATTACH_STREAM_MAX_DATA bytes or more");
    }
    // The kernel announces a loss only with the ring's next record, which may never come.
    bool is_settled = true;
    for (CpuRing *ring : buffers_.rings()) {
        if (is_done && ring->may_have_lost && ring->buffer.empty()) {
            ask_for_losses(*ring, batch);
            is_done = report(ring);
            ring->buffer.load_head();
        }
        is_settled &= !ring->may_have_lost && ring->buffer.empty();
    }
    if (is_done && is_stopping_ && is_settled && !batch.is_full()) {
        add_notice(batch, PERFATTACH_RECORD_STOPPED, -1, PERFATTACH_NO_EVENT);
        is_stopping_ = false;
    }
    return is_done && !is_stopping_;
}

bool StreamReader::drain(RecordBatch &batch) {
    const std::vector<CpuRing *> &rings = buffers_.rings();
    for (size_t visits = 0; visits < rings.size(); visits++) {
        CpuRing &ring = *rings[first_ring_++ % rings.size()];
        while (!ring.buffer.empty()) {
            if (!take(ring, batch)) {
                return false;
            }
        }
    }
    return true;
}

// A record that has no time comes out as soon as it is first in its ring.
uint64_t StreamReader::time_of_front(const CpuRing &ring) const {
    const perf_event_header header = header_of_front(ring);
    if (header.type == PERF_RECORD_SAMPLE) {
        return ring.buffer.word(buffers_.time_word());
    }
    // An exec's record ends with its time, and then any id.
    if (is_exec(header) && has_times_) {
        return ring.buffer.word(header.size / sizeof(uint64_t) -
                                (buffers_.samples_have_ids() ? 2 : 1));
    }
    return is_throttling(header.type) ? ring.buffer.word(1) : 0;
}

bool StreamReader::merge(RecordBatch &batch) {
    const auto is_later = [](const CpuRing *a, const CpuRing *b) {
        return a->next_time > b->next_time;
    };
    size_t owing = 0;
    heap_.clear();
    for (CpuRing *ring : buffers_.rings()) {
        if (!ring->buffer.empty()) {
            owing += ring->is_owing() ? 1 : 0;
            ring->next_time = time_of_front(*ring);
            heap_.push_back(ring);
        }
    }
    std::ranges::make_heap(heap_, is_later);
    // An interrupt's sample can come before the older one that it interrupted, which goes with it.
    const auto is_wanted = [&](const CpuRing &ring) {
        return owing > 0 || ring.next_time < latest_;
    };
    while (!heap_.empty() && is_wanted(*heap_.front())) {
        std::ranges::pop_heap(heap_, is_later);
        CpuRing &ring = *heap_.back();
        const uint64_t until = heap_.size() > 1 ? heap_.front()->next_time : UINT64_MAX;
        do {
            const bool was_owing = ring.is_owing();
            if (!take(ring, batch)) {
                return false;
            }
            owing -= was_owing && !ring.is_owing() ? 1 : 0;
        } while (!ring.buffer.empty() && (ring.next_time = time_of_front(ring)) <= until &&
                 is_wanted(ring));
        if (ring.buffer.empty()) {
            heap_.pop_back();
        } else {
            std::ranges::push_heap(heap_, is_later);
        }
    }
    return true;
}

// Returns false, and leaves the record, if the batch has no room for it.
[[gnu::always_inline]] inline bool StreamReader::take(CpuRing &ring, RecordBatch &batch) {
    if (batch.is_full()) {
        return false;
    }
    const std::span<const std::byte> record = ring.buffer.front(spare_);
    // Each record's size says where the next is, so the CPU cannot look ahead by itself.
    __builtin_prefetch(record.data() + 1024);
    if (reinterpret_cast<const perf_event_header *>(record.data())->type != PERF_RECORD_SAMPLE)
        [[unlikely]] {
        take_other(ring, record, batch);
        ring.buffer.advance(record.size());
        return true;
    }
    const RecordLayout *layout = buffers_.samples_have_ids()
                                     ? buffers_.layout_for(ring, ring.buffer.word(1))
                                     : ring.recent_layout;
    const auto decoded =
        layout ? layout->decode(record, ring.cpu, batch) : RecordLayout::Decoded::malformed;
    if (decoded == RecordLayout::Decoded::whole) [[likely]] {
        keep_in_order(batch);
        delivered_++;
    } else if (decoded == RecordLayout::Decoded::no_room) {
        return false;
    } else {
        // When two events sample one software hit, some kernels give both the first one's id.
        add_notice(batch, PERFATTACH_RECORD_LOST, ring.cpu,
                   layout ? layout->event() : PERFATTACH_NO_EVENT, 1);
    }
    ring.buffer.advance(record.size());
    return true;
}

inline void StreamReader::keep_in_order(RecordBatch &batch) {
    const uint64_t time = batch.next().time_ns;
    batch.keep();
    if (time >= latest_) {
        latest_ = time;
    } else if (is_ordered_) {
        batch.sort_last(latest_before_batch_);
    }
}

void StreamReader::take_other(CpuRing &ring, std::span<const std::byte> record,
                              RecordBatch &batch) {
    RecordReader reader(record);
    const auto header = reader.next<perf_event_header>();
    const uint32_t type = header.type;
    const uint32_t only_event = buffers_.samples_have_ids() || !ring.recent_layout
                                    ? PERFATTACH_NO_EVENT
                                    : ring.recent_layout->event();
    if (is_throttling(type)) {
        const auto time = reader.next<uint64_t>();
        const RecordLayout *layout = buffers_.layout_for(ring, reader.next<uint64_t>());
        batch.next() = {.time_ns = time,
                        .kind = type == PERF_RECORD_THROTTLE ? PERFATTACH_RECORD_THROTTLE
                                                             : PERFATTACH_RECORD_UNTHROTTLE,
                        .fields = PERFATTACH_FIELD_TIME | PERFATTACH_FIELD_CPU,
                        .event = layout ? layout->event() : only_event,
                        .cpu = ring.cpu};
        keep_in_order(batch);
    } else if (is_exec(header)) {
        batch.next() = {.time_ns = time_of_front(ring),
                        .kind = PERFATTACH_RECORD_EXEC,
                        .fields = (has_times_ ? uint32_t{PERFATTACH_FIELD_TIME} : 0) |
                                  PERFATTACH_FIELD_CPU | PERFATTACH_FIELD_TASK,
                        .event = PERFATTACH_NO_EVENT,
                        .cpu = ring.cpu,
                        .pid = reader.next<int32_t>(),
                        .tid = reader.next<int32_t>()};
        keep_in_order(batch);
    } else if (type == PERF_RECORD_LOST && counts_losses_) {
        // The record has the sum for the ring, and the events know their own parts.
        ask_for_losses(ring, batch);
        report_news(ring, batch);
    } else if (const auto lost = decode_loss(record)) {
        add_notice(batch, PERFATTACH_RECORD_LOST, ring.cpu, only_event, *lost);
    }
}

void StreamReader::add_notice(RecordBatch &batch, perfattach_record_kind kind, int cpu,
                              uint32_t event, uint64_t lost) {
    batch.next() = {.time_ns = has_times_ ? latest_ : 0,
                    .lost = lost,
                    .kind = kind,
                    .fields = (has_times_ && latest_ != 0 ? uint32_t{PERFATTACH_FIELD_TIME} : 0) |
                              (cpu >= 0 ? uint32_t{PERFATTACH_FIELD_CPU} : 0),
                    .event = event,
                    .cpu = cpu};
    batch.keep();
    lost_ += lost;
}

// A failure must not cost the records that are already in the batch, so it waits for an empty one.
void StreamReader::ask_for_losses(CpuRing &ring, const RecordBatch &batch) {
    ring.may_have_lost = true;
    try {
        if (counts_losses_) {
            set_.read_losses(ring.cpu, ring.lost);
        } else if (!buffers_.write_a_record(ring)) {
            ring.has_gap = true;
        }
        ring.may_have_lost = false;
        ring.has_news = true;
    } catch (const std::exception &) {
        if (batch.size() == 0) {
            throw;
        }
    }
}

// Returns false if the batch is full first.
bool StreamReader::report_news(CpuRing &ring, RecordBatch &batch) {
    for (size_t event = 0; ring.has_news && event < ring.lost.size(); event++) {
        if (ring.lost[event] > ring.reported[event]) {
            if (batch.is_full()) {
                return false;
            }
            add_notice(batch, PERFATTACH_RECORD_LOST, ring.cpu, event,
                       ring.lost[event] - ring.reported[event]);
            ring.reported[event] = ring.lost[event];
        }
    }
    if (ring.has_gap) {
        if (batch.is_full()) {
            return false;
        }
        add_notice(batch, PERFATTACH_RECORD_GAP, ring.cpu, PERFATTACH_NO_EVENT);
    }
    ring.has_gap = ring.has_news = false;
    return true;
}

} // namespace perfattach
