// SPDX-License-Identifier: MIT
#include "set/exit_counts.hpp"

namespace perfattach {
namespace {

// The words of a PERF_RECORD_READ. With PERF_FORMAT_GROUP, the leader's value follows the times.
enum : uint8_t { ids_word = 1, lone_value_word, enabled_word, running_word, leader_value_word };

const Counters *counters_on(const Group &group, pid_t thread) {
    for (const Instance &instance : group.instances()) {
        if (instance.counters && instance.counters.thread() == thread) {
            // A group that is bound to CPUs has several instances, whose times cannot be summed.
            return instance.binding.cpu == -1 ? &instance.counters : nullptr;
        }
    }
    return nullptr;
}

} // namespace

size_t ExitCounts::ring_bytes(std::span<const Group> groups, size_t threads) {
    constexpr size_t for_all = 1 << 20;
    constexpr size_t most = 128 << 10;
    size_t rings = 1;
    for (const Group &group : groups) {
        rings += group.spec().members().size() * threads;
    }
    return std::max<size_t>(std::min(std::bit_floor(for_all / rings), most), getpagesize());
}

void ExitCounts::add(const Kernel &kernel, const Group &shared, const Group &own, pid_t thread,
                     size_t bytes) try {
    const Counters *from = counters_on(shared, thread);
    const Counters *to = counters_on(own, thread);
    if (!from || !to || from->parts() != to->parts()) {
        return;
    }
    const GroupSpec &spec = shared.spec();
    for (size_t part = 0; part < from->parts(); part++) {
        for (size_t slot = 0; slot < spec.members().size(); slot++) {
            const int owner = to->fd(part, slot).get();
            RingBuffer buffer(owner, bytes);
            if (kernel.control(from->fd(part, slot).get(), PERF_EVENT_IOC_SET_OUTPUT, owner) == 0) {
                const bool leads = slot == 0 && spec.is_read_as_a_group();
                rings_.push_back({std::move(buffer), spec.first_event() + spec.members()[slot],
                                  from->parts(), leads ? leader_value_word : lone_value_word,
                                  spec.may_multiplex()});
            }
        }
    }
} catch (const Error &error) {
    if (error.reason() != PERFATTACH_REASON_LIMIT) {
        throw;
    }
}

void ExitCounts::load_heads() {
    std::ranges::for_each(rings_, [](Ring &ring) { ring.buffer.load_head(); });
}

void ExitCounts::drain(const std::function<void(const ExitCount &)> &consume) {
    for (Ring &ring : rings_) {
        for (RingBuffer &buffer = ring.buffer; !buffer.empty(); buffer.pop()) {
            if (std::bit_cast<perf_event_header>(buffer.word(0)).type == PERF_RECORD_READ) {
                consume({std::bit_cast<std::array<pid_t, 2>>(buffer.word(ids_word))[1], ring.event,
                         ring.parts, buffer.word(ring.value_word),
                         buffer.word(ring.may_multiplex ? enabled_word : running_word),
                         buffer.word(running_word)});
            }
        }
    }
}

} // namespace perfattach
