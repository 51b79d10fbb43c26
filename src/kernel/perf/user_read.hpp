// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/event_page.hpp"

#include <cstdint>
#include <span>

// Reading the calling thread's own hardware counters with no syscall, by the protocol that
// <linux/perf_event.h> describes at perf_event_mmap_page.
namespace perfattach {

#if defined(__x86_64__)

inline constexpr bool user_reads_exist = true;

inline void ask_for_user_reads(perf_event_attr & /*attr*/) {}

inline constexpr uint32_t counter_registers = UINT32_MAX;

inline uint64_t read_counter_register(uint32_t number) {
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    return uint64_t{high} << 32 | low;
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

// The fixed instruction counter, number 32, falls back to read().
inline constexpr uint32_t counter_registers = 32;

// The register number is encoded in the instruction, so each register needs its own instruction.
// The kernel hands out the low numbers first.
template <uint32_t candidate = 0>
[[gnu::always_inline]] inline uint64_t read_event_register(uint32_t number) {
    if constexpr (candidate < counter_registers - 2) {
        if (number != candidate) {
            return read_event_register<candidate + 1>(number);
        }
    }
    uint64_t value = 0;
    asm volatile("mrs %0, pmevcntr%c1_el0" : "=r"(value) : "i"(candidate));
    return value;
}

[[gnu::always_inline]] inline uint64_t read_counter_register(uint32_t number) {
    if (number != counter_registers - 1) {
        return read_event_register(number);
    }
    uint64_t cycles = 0;
    asm volatile("mrs %0, pmccntr_el0" : "=r"(cycles));
    return cycles;
}

inline uint64_t read_cycle_clock() {
    uint64_t cycles = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
}

#else

inline constexpr bool user_reads_exist = false;
inline constexpr uint32_t counter_registers = 0;
inline void ask_for_user_reads(perf_event_attr &) {}
inline uint64_t read_counter_register(uint32_t) {
    return 0;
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
inline uint64_t time_since_update(const volatile perf_event_mmap_page &page) {
    uint64_t cycles = read_cycle_clock();
    if (page.capabilities & cap_user_time_short) {
        const uint64_t epoch = page.time_cycles;
        cycles = epoch + ((cycles - epoch) & page.time_mask);
    }
    const uint32_t shift = page.time_shift;
    const uint64_t multiplier = page.time_mult;
    const uint64_t whole = cycles >> shift;
    const uint64_t rest = cycles - (whole << shift);
    return page.time_offset + whole * multiplier + (rest * multiplier >> shift);
}

// Reads an event's count. Returns false if it is not in a register that user space may read.
[[gnu::always_inline]] inline bool read_count(const volatile perf_event_mmap_page &page,
                                              uint64_t &count) {
    uint32_t version = 0;
    do {
        version = page.lock;
        // Index 0 is "not on the PMU", and wraps to a number that no register has.
        const uint32_t number = page.index - 1;
        if (number >= counter_registers) {
            return false;
        }
        const unsigned unused_bits = -page.pmc_width & 63;
        const auto bits = static_cast<int64_t>(read_counter_register(number) << unused_bits);
        count = page.offset + (bits >> unused_bits);
    } while (page.lock != version);
    return true;
}

// Writes a group's enabled time, running time and values to `words`. Returns false if read() is
// needed, as when the group is off the PMU. The first page is the leader's. Only the measured
// thread may call this. It retries if the kernel rewrites a page meanwhile.
[[gnu::always_inline]] inline bool read_from_registers(std::span<const EventPage> pages,
                                                       uint64_t *words) {
    const volatile perf_event_mmap_page &leader = *pages.front();
    uint32_t version = 0;
    do {
        version = leader.lock;
        if (!allows_user_reads(leader.capabilities)) {
            return false;
        }
        uint64_t *value = words + 2;
        for (const EventPage &page : pages) {
            if (!read_count(*page, *value++)) {
                return false;
            }
        }
        const uint64_t elapsed = time_since_update(leader);
        words[0] = leader.time_enabled + elapsed;
        words[1] = leader.time_running + elapsed;
    } while (leader.lock != version);
    return true;
}

} // namespace perfattach
