// SPDX-License-Identifier: MIT
#include "kernel/fs/file_stamp.hpp"

#include "kernel/clock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#ifndef STATX_BTIME // musl before 1.2.5
#include <linux/stat.h>
#endif

namespace perfattach {
namespace {

// A file can be given any date, so clamp it to fit 64-bit nanoseconds.
int64_t bounded(auto time) {
    constexpr int64_t furthest = int64_t{1} << 32;
    return (std::clamp<int64_t>(time.tv_sec, -furthest, furthest) * int64_t{second}) + time.tv_nsec;
}

} // namespace

FileStamp FileStamp::of(const Fd &file) {
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) {
        return {};
    }
    return {status.st_dev,   status.st_ino,           static_cast<uint64_t>(status.st_size),
            status.st_nlink, bounded(status.st_mtim), bounded(status.st_ctim)};
}

std::optional<int64_t> birth_time(const Fd &file) {
    struct statx status{};
    if (syscall(SYS_statx, file.get(), "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 ||
        (status.stx_mask & STATX_BTIME) == 0) {
        return std::nullopt;
    }
    return bounded(status.stx_btime);
}

FileTime::FileTime(int64_t file_time) {
    timespec real{};
    timespec tick{};
    (void)clock_gettime(CLOCK_REALTIME, &real);
    (void)clock_getres(CLOCK_REALTIME_COARSE, &tick);
    const bool has_whole_seconds = file_time % int64_t{second} == 0;
    is_in_future = file_time > to_nanoseconds(real);
    earliest = file_time - to_nanoseconds(real) + static_cast<int64_t>(monotonic_now());
    // The kernel's coarse clock moves at each tick, by whole ticks, and a tick can come late.
    latest = earliest + (has_whole_seconds ? int64_t{second} : 0) + (3 * to_nanoseconds(tick));
}

} // namespace perfattach
