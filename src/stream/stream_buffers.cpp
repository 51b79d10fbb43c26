// SPDX-License-Identifier: MIT
#include "stream/stream_buffers.hpp"

#include "kernel/host/threads.hpp"
#include "kernel/perf/refusal.hpp"
#include "stream/record_reader.hpp"
#include "stream/rings.hpp"

#include <sched.h>
#include <sys/prctl.h>

namespace perfattach {
namespace {

// An event of the calling thread needs no privilege, and stays valid while its CPU is offline.
Fd open_own_event(const Kernel &kernel, perf_event_attr attr, int cpu) {
    use_monotonic_clock(attr);
    Opened opened = kernel.open_event(attr, {0, cpu}, -1);
    if (!opened.fd) {
        throw explain_refusal(kernel, attr, {0, cpu}, opened.error);
    }
    return std::move(opened.fd);
}

} // namespace

StreamBuffers::StreamBuffers(const Kernel &kernel, const StreamOptions &options, size_t bytes,
                             size_t events, const Waker &waker)
    : kernel_(kernel), fields_(options.fields), bytes_(bytes), events_(events), waker_(waker) {}

void StreamBuffers::connect(const Fd &event, const perf_event_attr &attr, size_t index, int cpu) {
    const std::lock_guard lock(mutex_);
    auto found = by_cpu_.find(cpu);
    if (found == by_cpu_.end()) {
        perf_event_attr owner = dummy_attr();
        owner.watermark = 1;
        owner.wakeup_watermark = bytes_ / 4;
        found = by_cpu_.try_emplace(cpu, open_own_event(kernel_, owner, cpu), bytes_, cpu, events_)
                    .first;
    }
    CpuRing &ring = found->second;
    waker_.watch(ring.owner.get());
    redirect_records(kernel_, event.get(), ring.owner.get());
    new_connections_.push_back(
        {event_id(kernel_, event.get()), static_cast<uint32_t>(index), &ring, attr, is_running_});
    has_new_connections_ = true;
}

// An event is connected before it writes, so looking at the connections last finds every id.
void StreamBuffers::load_heads() {
    for (;;) {
        for (CpuRing *ring : rings_) {
            ring->buffer.load_head();
        }
        if (!has_new_connections_) {
            return;
        }
        const std::lock_guard lock(mutex_);
        for (const Connection &connection : new_connections_) {
            adopt(connection);
        }
        new_connections_ = {};
        has_new_connections_ = false;
    }
}

// A failed allocation leaves it safe to repeat.
void StreamBuffers::adopt(const Connection &connection) {
    CpuRing &ring = *connection.ring;
    const auto [known, is_new] =
        layouts_.try_emplace({connection.event, connection.attr.sample_type}, connection.attr,
                             connection.event, fields_);
    RecordLayout &layout = known->second;
    layout.members = members_.at(connection.event);
    if (std::ranges::count(rings_, &ring) == 0) {
        rings_.push_back(&ring);
    }
    if (ids_.empty() || ids_.back().first < connection.id) {
        ids_.emplace_back(connection.id, connection.event);
    }
    ring.layouts[connection.event] = ring.recent_layout = &layout;
    ring.recent_id = connection.id;
    ring.has_gap |= connection.follows_gap;
    ring.has_news |= ring.has_gap;
    time_word_ = layout.time_word();
    samples_have_ids_ = (connection.attr.sample_type & PERF_SAMPLE_IDENTIFIER) != 0;
}

const RecordLayout *StreamBuffers::find_layout(CpuRing &ring, uint64_t id) const {
    const auto found =
        std::ranges::lower_bound(ids_, id, {}, &std::pair<uint64_t, uint32_t>::first);
    if (found == ids_.end() || found->first != id || !ring.layouts[found->second]) {
        return nullptr;
    }
    ring.recent_id = id;
    return ring.recent_layout = ring.layouts[found->second];
}

// A thread that renames itself makes a record on the CPU where it runs.
bool StreamBuffers::write_a_record(const CpuRing &ring) const {
    constexpr const char *name = "perfattach-lost";
    bool is_written = false;
    run_on_own_stack(name, [&] {
        std::vector<cpu_set_t> cpus((ring.cpu / CPU_SETSIZE) + 1);
        CPU_SET(ring.cpu % CPU_SETSIZE, &cpus.back());
        if (sched_setaffinity(0, cpus.size() * sizeof(cpu_set_t), cpus.data()) != 0) {
            return;
        }
        perf_event_attr attr = dummy_attr();
        attr.disabled = 0;
        attr.comm = 1;
        const Fd event = open_own_event(kernel_, attr, ring.cpu);
        redirect_records(kernel_, event.get(), ring.owner.get());
        is_written = prctl(PR_SET_NAME, name) == 0;
    });
    return is_written;
}

} // namespace perfattach
