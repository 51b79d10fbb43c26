// SPDX-License-Identifier: MIT
#pragma once

#include "set/set.hpp"

#include <memory>

namespace perfattach {

// A perfattach_measurer: a running set on each thread that has begun a region.
class Measurer {
public:
    // A caller's rows. Between a region's begin and end, each has its counts so far minus the
    // reading at the begin, and `cpu` identifies the thread and the measurer.
    struct Counts {
        std::byte *first;
        size_t stride;

        perf_set_count &operator[](size_t index) const {
            return *reinterpret_cast<perf_set_count *>(first + (index * stride));
        }
    };

    Measurer(const Kernel &kernel, std::vector<EventGroup> events, uint32_t flags);
    Measurer(const Measurer &) = delete;

    bool can_be_destroyed() const { return shared_->fork_guard.allows_destruction(); }
    size_t size() const { return described_.size(); }
    std::span<const perf_set_event> events() const { return described_; }

    // Inline, so that the syscall is made in the exported function's own frame.
    [[gnu::always_inline]] void begin(Counts counts);
    [[gnu::always_inline]] void end(Counts counts);
    std::optional<Error> explain(size_t event) { return own().set.explain(event); }

private:
    struct ThreadSet {
        ThreadSet(const Measurer &measurer, int32_t mark);

        Set set;
        std::vector<perf_set_count> reading;
        // If it is not null, regions read it directly, without the set's lock and totals.
        const Counters *plain;
        Scratch scratch;
        int32_t mark; // below -1, so that no finished row has it
    };

    // A thread that exits may hold this for a moment after the measurer has been closed.
    struct Shared {
        ForkGuard fork_guard{"measurer"};
        std::mutex mutex;
        std::list<std::shared_ptr<ThreadSet>> sets;
    };

    // A thread's set of one measurer.
    struct Entry {
        uint64_t measurer;
        ThreadSet *set;
        std::weak_ptr<Shared> owner;
    };
    using Entries = std::vector<Entry>;

    static pthread_key_t make_key();
    static void close_sets_of_thread(void *entries) noexcept;
    [[noreturn]] static void refuse_rows(bool is_begin);

    ThreadSet &own() {
        shared_->fork_guard.require();
        if (const auto *entries = static_cast<const Entries *>(pthread_getspecific(key_))) {
            for (const Entry &entry : *entries) {
                if (entry.measurer == id_) {
                    return *entry.set;
                }
            }
        }
        return open_own();
    }
    ThreadSet &open_own();

    [[gnu::always_inline]] static void read_set(ThreadSet &thread) {
        OutArray out(thread.reading.data(), thread.reading.size(), sizeof(perf_set_count));
        thread.set.read<Rows::totals, since_reset>(PERF_SET_ALL_GROUPS, out);
    }

    [[gnu::always_inline]] static std::span<const perf_set_count> read(ThreadSet &thread) {
        if (!thread.plain) {
            read_set(thread);
            return thread.reading;
        }
        thread.plain->read(thread.scratch, false);
        Reading &now = thread.scratch.sum;
        for (perf_set_count &row : thread.reading) {
            row.raw = now.value(row.event);
            row.enabled_ns = now.enabled();
            row.running_ns = now.running();
        }
        return thread.reading;
    }

    const Kernel &kernel_;
    const std::vector<EventGroup> events_;
    const uint32_t flags_;
    const pthread_key_t key_;
    const uint64_t id_;
    const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
    // The opener's set. It outlives that thread, as it has the events' strings.
    std::shared_ptr<ThreadSet> first_;
    std::vector<perf_set_event> described_;
};

inline void Measurer::begin(Counts counts) {
    if (counts[0].cpu < -1) [[unlikely]] {
        refuse_rows(true);
    }
    ThreadSet &thread = own();
    size_t index = 0;
    for (const perf_set_count &now : read(thread)) {
        perf_set_count &row = counts[index++];
        // Time without a counter is made up for by scaling. A pinned group's loss has no time.
        row.flags &= row.enabled_ns != 0 ? ~uint32_t{PERF_SET_COUNT_STARVED} : ~0U;
        row.value = 0;
        row.raw -= now.raw;
        row.enabled_ns -= now.enabled_ns;
        row.running_ns -= now.running_ns;
        row.state = PERF_SET_STATE_NOT_COUNTED;
        row.cpu = thread.mark;
    }
}

inline void Measurer::end(Counts counts) {
    ThreadSet &thread = own();
    if (counts[0].cpu != thread.mark) [[unlikely]] {
        refuse_rows(false);
    }
    size_t index = 0;
    for (const perf_set_count &now : read(thread)) {
        perf_set_count &row = counts[index++];
        const bool is_level = (now.flags & PERF_SET_COUNT_LEVEL) != 0;
        const uint64_t raw = is_level ? now.raw : row.raw + now.raw;
        const Times times(row.enabled_ns + now.enabled_ns, row.running_ns + now.running_ns,
                          row.flags | now.flags);
        row = {.event = now.event, .cpu = -1};
        if (times.is_exact() && now.state != PERF_SET_STATE_UNSUPPORTED) [[likely]] {
            times.write_exact(row, raw);
            continue;
        }
        times.add_to(row, raw);
        set_state(row);
        row.value = is_level ? raw : row.value;
        row.state = now.state == PERF_SET_STATE_UNSUPPORTED ? now.state : row.state;
    }
}

} // namespace perfattach
