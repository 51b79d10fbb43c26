// SPDX-License-Identifier: MIT
#include "profiler/sources/polled_stack.hpp"

#include "kernel/clock.hpp"

#include <sched.h>
#include <sys/uio.h>

namespace perfattach {

bool BriefRetry::again(uint64_t arrivals) {
    constexpr uint64_t patience = 300'000;
    constexpr uint64_t longest_still = 60'000;
    const uint64_t now = monotonic_now();
    began_ = began_ != 0 ? began_ : now;
    if (now - began_ > patience) {
        return false;
    }
    if (std::exchange(arrivals_, arrivals) != arrivals) {
        changed_at_ = now;
    } else if (now - changed_at_ > longest_still) {
        sched_yield(); // the thread may be waiting for this very CPU
        changed_at_ = monotonic_now();
    }
    return true;
}

// The read ends at the first page that is not mapped, such as the guard above a thread's stack.
size_t PolledStack::copy(pid_t tid, uint64_t sp) {
    const iovec here{words_.data(), options_.stack_bytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address of another process
    const iovec there{reinterpret_cast<void *>(sp), options_.stack_bytes};
    return std::max<ssize_t>(process_vm_readv(tid, &here, 1, &there, 1, 0), 0) / sizeof(uint64_t);
}

// A copy counts only if the thread has not run meanwhile. To drop the others would be a bias
// against short waits, so those get the stack of one of the next waits at the same place.
size_t PolledStack::copy_while_blocked(const ThreadFiles &files, pid_t tid,
                                       ThreadFiles::Totals totals, ThreadFiles::Position position) {
    bool is_there = true;
    for (BriefRetry retry;;) {
        const size_t words = is_there ? copy(tid, position.sp) : 0;
        if (is_there &&
            files.totals().value_or(ThreadFiles::Totals()).arrivals == totals.arrivals) {
            return words;
        }
        if (!retry.again(totals.arrivals)) {
            return 0;
        }
        totals = files.totals().value_or(totals);
        is_there = files.position() == position;
    }
}

// The whole kernel stack is slow to read, so a brief wait makes do with one function.
void PolledStack::read_kernel_names(const ThreadFiles &files, ThreadFiles::Position position) {
    kernel_names_ = files.kernel_stack();
    for (int tries = 0; tries < 4; tries++) {
        if (kernel_names_.empty()) {
            kernel_names_ = files.wait_channel();
        }
        if (!kernel_names_.empty() && files.position() == position) {
            return;
        }
        kernel_names_.clear();
    }
}

RawSample PolledStack::take(const ThreadFiles &files, pid_t tid, ThreadFiles::Totals totals,
                            ThreadFiles::Position position) {
    const bool with_user = !options_.has(PERFATTACH_PROFILE_KERNEL_ONLY);
    const bool has_registers = with_user && position.pc != 0;
    size_t words = has_registers ? copy_while_blocked(files, tid, totals, position) : 0;
    RawSample sample{.wall = {.lacks_user_stack = with_user && position.is_refused}};
    if (!options_.has(PERFATTACH_PROFILE_USER_ONLY)) {
        read_kernel_names(files, position);
        sample.kernel_names = kernel_names_;
    }
    if (!has_registers) {
        return sample;
    }
    if (!can_unwind || position.sp <= UINT32_MAX) {
        leaf_ = position.pc;
        sample.user.chain = {&leaf_, 1};
        sample.chain_limit = 1;
        return sample;
    }
    sample.user.is_copy_full = words * sizeof(uint64_t) == options_.stack_bytes;
    if (options_.stack_bytes != 0 && words == 0) {
        // All ones is no address, so the unwinder keeps only the leaf, and says that it is cut.
        words_.front() = UINT64_MAX;
        words = 1;
        sample.user.is_copy_full = false;
    }
    sample.user.registers.set(reg::sp, position.sp);
    sample.user.registers.set(reg::pc, position.pc);
    sample.user.stack = std::as_bytes(std::span(words_).first(words));
    return sample;
}

} // namespace perfattach
