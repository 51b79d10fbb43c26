// SPDX-License-Identifier: MIT
#include "set/exit_counts.hpp"

#include "kernel/version.hpp"

namespace perfattach {
namespace {

// The words of a PERF_RECORD_READ. With PERF_FORMAT_GROUP, the leader's value follows the times.
enum : uint8_t { ids_word = 1, lone_value_word, enabled_word, running_word, leader_value_word };

size_t events_on_a_cpu(const Context &context, std::span<const Group> groups) {
    size_t events = 0;
    for (const Group &group : groups) {
        events += group.spec().members().size();
    }
    return events * context.target.threads().size();
}

} // namespace

bool ExitCounts::suit(Context &context, std::span<const Group> groups) {
    // Each takes a file descriptor and a ring, and is copied for every new thread.
    constexpr size_t most_events = 512;
    return context.options.has(PERF_SET_PER_THREAD) &&
           KernelVersion::running().reports_exit_counts() &&
           events_on_a_cpu(context, groups) * context.covered_cpus.cpus().size() <= most_events;
}

void ExitCounts::open(Context &context, std::span<const Group> groups) try {
    if (!context.reports_exits) {
        return;
    }
    // A quarter of the locked memory that any user has for each CPU.
    constexpr size_t bytes_on_a_cpu = 128 << 10;
    const size_t share = bytes_on_a_cpu / std::max<size_t>(events_on_a_cpu(context, groups), 1);
    for (const Group &group : groups) {
        add(context, group, std::max<size_t>(std::bit_floor(share), getpagesize()));
    }
} catch (const Error &error) {
    if (error.reason() != PERFATTACH_REASON_LIMIT) {
        throw;
    }
}

void ExitCounts::add(Context &context, const Group &group, size_t bytes) {
    const GroupSpec &spec = group.spec();
    std::map<pid_t, size_t> cpus; // by thread
    for (const Instance &instance : group.instances()) {
        cpus[instance.counters.thread()] += instance.counters ? 1 : 0;
    }
    for (const Instance &instance : group.instances()) {
        const Counters &counters = instance.counters;
        // On only one kind of core, the records cannot tell time on the others from multiplexing.
        if (!counters || !spec.inherits(context) ||
            cpus[counters.thread()] != context.covered_cpus.cpus().size()) {
            continue;
        }
        for (size_t slot = 0; slot < spec.members().size(); slot++) {
            const bool leads = slot == 0 && spec.is_read_as_a_group();
            rings_.push_back({RingBuffer(counters.fd(0, slot).get(), bytes),
                              spec.first_event() + spec.members()[slot], cpus[counters.thread()],
                              leads ? leader_value_word : lone_value_word, spec.may_multiplex()});
        }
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
