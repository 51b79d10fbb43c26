// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/event_page.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

// Reading the calling thread's own hardware counters with no syscall, by the protocol that
// <linux/perf_event.h> describes at perf_event_mmap_page.
namespace perfattach {

#if defined(__x86_64__)

inline constexpr bool user_reads_exist = true;

inline void ask_for_user_reads(perf_event_attr & /*attr*/) {}

// `index` is that of an event's page. Returns false if it names no register that can be read.
inline bool read_counter_register(uint32_t index, uint64_t &bits) {
    if (index == 0) {
        return false;
    }
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1));
    bits = uint64_t{high} << 32 | low;
    return true;
}

inline uint64_t read_cycle_clock() {
    return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

inline constexpr bool user_reads_exist = true;

// The PMU's "rdpmc" term.
inline void ask_for_user_reads(perf_event_attr &attr) {
    attr.config1 |= 1U << 1;
}

// The register number is encoded in the instruction, so each register needs its own instruction.
// The kernel hands out the low numbers first. The fixed instruction counter falls back to read().
template <uint32_t number = 0>
[[gnu::always_inline]] inline bool read_event_register(uint32_t index, uint64_t &bits) {
    if (index == number + 1) {
        asm volatile("mrs %0, pmevcntr%c1_el0" : "=r"(bits) : "i"(number));
        return true;
    }
    if constexpr (number < 30) {
        return read_event_register<number + 1>(index, bits);
    } else {
        return false;
    }
}

[[gnu::always_inline]] inline bool read_counter_register(uint32_t index, uint64_t &bits) {
    if (constexpr uint32_t cycle_counter = 32; index != cycle_counter) {
        return read_event_register(index, bits);
    }
    asm volatile("mrs %0, pmccntr_el0" : "=r"(bits));
    return true;
}

inline uint64_t read_cycle_clock() {
    uint64_t cycles = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
}

#else

inline constexpr bool user_reads_exist = false;
inline void ask_for_user_reads(perf_event_attr &) {}
inline bool read_counter_register(uint32_t, uint64_t &) {
    return false;
}
inline uint64_t read_cycle_clock() {
    return 0;
}

#endif

// The low bits of perf_event_mmap_page::capabilities, which one load fetches together.
inline constexpr uint64_t cap_user_rdpmc = 1U << 2;
inline constexpr uint64_t cap_user_time = 1U << 3;
inline constexpr uint64_t cap_user_time_short = 1U << 5;

// Without cap_user_time, the times would be those of the last context switch.
inline bool allows_user_reads(uint64_t capabilities) {
    constexpr uint64_t needed = cap_user_rdpmc | cap_user_time;
    return (capabilities & needed) == needed;
}

// Nanoseconds since the kernel last wrote the page's times.
inline uint64_t time_since_update(const volatile perf_event_mmap_page &page,
                                  uint64_t capabilities) {
    uint64_t cycles = read_cycle_clock();
    if (capabilities & cap_user_time_short) {
        const uint64_t epoch = page.time_cycles;
        cycles = epoch + ((cycles - epoch) & page.time_mask);
    }
    const uint32_t shift = page.time_shift;
    const uint64_t multiplier = page.time_mult;
    const uint64_t whole = cycles >> shift;
    const uint64_t rest = cycles - (whole << shift);
    return page.time_offset + whole * multiplier + (rest * multiplier >> shift);
}

// The high bits of a register that are not the event's. It never changes if the page allows reads.
inline unsigned unused_bits(const volatile perf_event_mmap_page &page) {
    return -page.pmc_width & 63;
}

// Reads an event's count. Returns false if it is not in a register that user space may read.
[[gnu::always_inline]] inline bool read_count(const volatile perf_event_mmap_page &page,
                                              uint64_t unused, uint64_t &count) {
    for (;;) {
        const uint32_t version = page.lock;
        uint64_t bits = 0;
        if (!read_counter_register(page.index, bits)) [[unlikely]] {
            return false;
        }
        count = page.offset + (static_cast<int64_t>(bits << unused) >> unused);
        if (page.lock == version) [[likely]] {
            return true;
        }
    }
}

// Calls read_counts(enabled, running) with a group's times, and again if the kernel has rewritten
// them meanwhile. Returns false if that does, or if read() is needed for another reason. The times
// are right only if the group is on the PMU, which read_count() finds out. Only the measured thread
// may call this.
[[gnu::always_inline]] inline bool with_group_times(const volatile perf_event_mmap_page &leader,
                                                    const auto &read_counts) {
    for (;;) {
        const uint32_t version = leader.lock;
        const uint64_t capabilities = leader.capabilities;
        if (!allows_user_reads(capabilities)) {
            return false;
        }
        const uint64_t elapsed = time_since_update(leader, capabilities);
        const bool has_read =
            read_counts(leader.time_enabled + elapsed, leader.time_running + elapsed);
        if (leader.lock == version) [[likely]] {
            return has_read;
        }
    }
}

// Writes a group's enabled time, running time and values to `words`. The first page is the
// leader's.
inline bool read_from_registers(std::span<const EventPage> pages, uint64_t *words) {
    return with_group_times(*pages.front(), [&](uint64_t enabled, uint64_t running) {
        words[0] = enabled;
        words[1] = running;
        uint64_t *value = words + 2;
        return std::ranges::all_of(pages, [&](const EventPage &page) {
            return read_count(*page, unused_bits(*page), *value++);
        });
    });
}

} // namespace perfattach
