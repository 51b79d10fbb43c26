// SPDX-License-Identifier: MIT
#include "cli/common/late_namer.hpp"

#include <algorithm>

namespace perfattach::cli {
namespace {

bool is_in_kernel(uint64_t address) {
    return static_cast<int64_t>(address) < 0;
}

perfattach_frame unnamed(uint64_t address) {
    return {"", "", "", "", address, 0, address};
}

// ASLR puts programs and libraries in the upper half, below the stack. 32-bit addresses have too
// little randomness.
uint64_t lowest_random_address(const TaskStat &stat) {
    const uint64_t stack = stat.number(TaskStat::stack_start);
    return (stat.number(TaskStat::flags) & TaskStat::randomized) != 0 && stack > UINT32_MAX
               ? stack / 2
               : UINT64_MAX;
}

// Late in execve the kernel has the new program's mappings, and the old one's registers.
bool is_in_exec(const perfattach_frame &frame) {
    return is_in_kernel(frame.address) &&
           std::string_view(frame.function).starts_with("bprm_execve");
}

// Removes the names of user addresses below `limit`. Returns false if there were none.
bool withhold_names(std::vector<perfattach_frame> &frames, uint64_t limit) {
    bool has_any = false;
    std::vector<perfattach_frame> kept;
    for (const perfattach_frame &frame : frames) {
        const bool is_doubtful = !is_in_kernel(frame.address) && frame.address < limit;
        has_any |= is_doubtful;
        if (!is_doubtful || (frame.flags & PERFATTACH_FRAME_INLINED) == 0) {
            kept.push_back(is_doubtful ? unnamed(frame.address) : frame);
        }
    }
    frames = std::move(kept);
    return has_any;
}

} // namespace

LateNamer::Result LateNamer::name(std::span<const uint64_t> addresses, pid_t pid, uint32_t flags,
                                  uint64_t since) {
    try {
        if (pid > 0) {
            return name_in_process(addresses, pid, flags, since);
        }
    } catch (const LibraryFailure &failure) {
        if (failure.reason() != PERFATTACH_REASON_NO_TARGET &&
            failure.reason() != PERFATTACH_REASON_PERMISSION) {
            throw;
        }
        if (!addresses.empty()) {
            symbolizer_.tell_once(
                failure.reason() == PERFATTACH_REASON_NO_TARGET
                    ? "some frames lack names, as their process had already exited"
                    : "some frames lack names, as their process is another user's; grant "
                      "CAP_SYS_PTRACE");
        }
    }
    return name_in_kernel(addresses, flags);
}

LateNamer::Result LateNamer::name_in_process(std::span<const uint64_t> addresses, pid_t pid,
                                             uint32_t flags, uint64_t since) {
    constexpr size_t most_processes = 1 << 16;
    const Reading fresh{ExecWatch::now(), lowest_random_address(stat_of(pid))};
    Result named{symbolizer_.name(addresses, {.flags = flags, .pid = pid})};
    if (readings_.size() == most_processes) {
        readings_.clear();
    }
    Reading &reading = readings_[pid];
    reading = named.has_exited ? reading : fresh;
    // An exec's record comes before the new program is mapped, so this sees any that matters.
    execs_.update();
    if (execs_.last_exec(pid) > std::min(since, reading.time) ||
        std::ranges::any_of(named.frames, is_in_exec)) {
        named.is_withheld = withhold_names(named.frames, reading.lowest_random);
    }
    return named;
}

LateNamer::Result LateNamer::name_in_kernel(std::span<const uint64_t> addresses, uint32_t flags) {
    std::vector<uint64_t> in_kernel;
    std::ranges::copy_if(addresses, std::back_inserter(in_kernel), is_in_kernel);
    Result named{
        symbolizer_.name(in_kernel, {.flags = flags, .space = PERFATTACH_ADDRESSES_KERNEL})};
    const std::vector<perfattach_frame> known = std::exchange(named.frames, {});
    auto next = known.begin();
    for (const uint64_t address : addresses) {
        named.frames.push_back(is_in_kernel(address) ? *next++ : unnamed(address));
    }
    return named;
}

} // namespace perfattach::cli
