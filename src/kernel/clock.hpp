// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace perfattach {

// In nanoseconds, as the kernel keeps time.
inline constexpr uint64_t second = 1'000'000'000;

// What this process's time namespace adds to the monotonic clock.
inline constinit std::atomic<int64_t> clock_offset = 0;

// Sets `clock_offset`, once for each process. Call it before anything keeps a time.
void find_clock_offset();

// As the kernel stamps its samples, which is without the offset of a time namespace.
inline uint64_t monotonic_now() {
    timespec now{};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * second + now.tv_nsec - clock_offset.load(std::memory_order_relaxed);
}

// The monotonic time as of the last tick. It costs a few nanoseconds and no syscall.
inline std::chrono::nanoseconds coarse_now() {
    timespec now{};
    (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// The same on the scale of monotonic_now().
inline uint64_t coarse_monotonic_now() {
    return coarse_now().count() - clock_offset.load(std::memory_order_relaxed);
}

inline int64_t to_nanoseconds(timespec time) {
    return (time.tv_sec * int64_t{second}) + time.tv_nsec;
}

inline uint64_t thread_cpu_time() {
    timespec used{};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return to_nanoseconds(used);
}

// Sleeps for 100 microseconds. It is not a cancellation point.
void pause_briefly();

} // namespace perfattach
