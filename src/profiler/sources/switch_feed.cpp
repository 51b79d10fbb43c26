// SPDX-License-Identifier: MIT
#include "profiler/sources/switch_feed.hpp"

#include "kernel/clock.hpp"
#include "stream/record_reader.hpp"

#include <algorithm>

namespace perfattach {
namespace {

std::optional<SwitchFeed::Record> decode_switch(std::span<const std::byte> bytes) {
    using Kind = SwitchFeed::Record::Kind;
    // Every record ends with the running thread and the time.
    RecordReader end(bytes.last(std::min<size_t>(bytes.size(), 16)));
    SwitchFeed::Record record{.pid = end.next<pid_t>(), .tid = end.next<pid_t>()};
    record.time = end.next<uint64_t>();
    RecordReader reader(bytes);
    const auto header = reader.next<perf_event_header>();
    if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
        record.kind = header.type == PERF_RECORD_FORK ? Kind::born : Kind::exited;
        record.pid = reader.next<pid_t>();
        reader.next<pid_t>(); // its parent's
        record.tid = reader.next<pid_t>();
    } else if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
        record.kind = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0           ? Kind::arrived
                      : (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? Kind::preempted
                                                                                 : Kind::blocked;
    } else {
        return std::nullopt;
    }
    return record.pid > 0 && record.tid > 0 ? std::optional(record) : std::nullopt;
}

} // namespace

SwitchFeed::SwitchFeed(const Kernel &kernel, SetOptions scope, size_t memory, const Waker &waker) {
    perf_event_attr attr = dummy_attr();
    use_monotonic_clock(attr);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_id_all = attr.context_switch = attr.task = 1;
    open_for_task_records(rings_, kernel, attr, std::move(scope), memory, waker);
}

std::span<const SwitchFeed::Record> SwitchFeed::take() {
    // The rings are not read at one instant, so a later record may lack an earlier CPU's.
    const uint64_t complete_until = monotonic_now();
    read_rings();
    const auto later = std::ranges::upper_bound(pending_, complete_until, {}, &Record::time);
    records_.assign(pending_.begin(), later);
    pending_.erase(pending_.begin(), later);
    return records_;
}

std::vector<SwitchFeed::Record> SwitchFeed::take_switches(pid_t tid, uint64_t time) {
    read_rings();
    const auto is_due = [&](const Record &record) {
        return record.tid == tid && record.time <= time && record.kind != Record::Kind::exited;
    };
    std::vector<Record> due;
    std::ranges::copy_if(pending_, std::back_inserter(due), is_due);
    std::erase_if(pending_, is_due);
    return due;
}

void SwitchFeed::read_rings() {
    for (Rings::Ring &ring : rings_->rings()) {
        ring.buffer.load_head();
    }
    for (Rings::Ring &ring : rings_->rings()) {
        has_gap_ |= ring.buffer.may_have_overflowed();
        while (!ring.buffer.empty()) {
            const std::span<const std::byte> bytes = ring.buffer.front(spare_);
            has_gap_ |= RecordReader(bytes).next<perf_event_header>().type == PERF_RECORD_LOST;
            if (const auto record = decode_switch(bytes)) {
                pending_.push_back(*record);
            }
            ring.buffer.advance(bytes.size());
        }
        ring.buffer.release();
    }
    std::ranges::stable_sort(pending_, {}, &Record::time);
}

} // namespace perfattach
