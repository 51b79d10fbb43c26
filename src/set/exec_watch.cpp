// SPDX-License-Identifier: MIT
#include "set/exec_watch.hpp"

#include "base/error.hpp"
#include "kernel/clock.hpp"
#include "kernel/cpus.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace perfattach {
namespace {

constexpr const char *family_too_large =
    "there are too few descriptors or too little locked memory to watch the descendants, so one "
    "may have been cut off at an exec; raise RLIMIT_NOFILE and RLIMIT_MEMLOCK, or count a cgroup";
constexpr const char *family_too_fast =
    "the descendants ran programs faster than they could be followed, so one may have been cut off "
    "at an exec; count a cgroup";

perf_event_attr exec_records() {
    perf_event_attr attr = dummy_attr();
    attr.disabled = 0;
    attr.comm = attr.comm_exec = attr.mmap = attr.task = 1;
    return attr;
}

bool is_exec(perf_event_header header) {
    return header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
}

perf_event_header header_of(const RingBuffer &ring) {
    return std::bit_cast<perf_event_header>(ring.word(0));
}

uint64_t record_time(const RingBuffer &ring) {
    return ring.word((header_of(ring).size / sizeof(uint64_t)) - 1);
}

} // namespace

ThreadWatch::ThreadWatch(const Kernel &kernel, pid_t thread)
    : ring_(nullptr, UnmapEvent{2 * static_cast<size_t>(getpagesize())}) {
    perf_event_attr attr = exec_records();
    attr.write_backward = 1;
    Opened opened = kernel.open_event(attr, {thread}, -1);
    if (opened.error != 0 && opened.error != ESRCH) {
        throw system_error(opened.error, "watch the target");
    }
    event_ = std::move(opened.fd);
    // Read-only, so that new records overwrite old ones.
    void *start = mmap(nullptr, ring_.get_deleter().bytes, PROT_READ, MAP_SHARED, event_.get(), 0);
    if (start != MAP_FAILED) {
        ring_.reset(static_cast<perf_event_mmap_page *>(start));
    }
}

bool ThreadWatch::was_cut_off() const {
    if (!ring_) {
        return false;
    }
    const size_t page = ring_.get_deleter().bytes / 2;
    const auto header_at = [&](uint64_t position) {
        perf_event_header header{};
        std::memcpy(&header, reinterpret_cast<char *>(ring_.get()) + page + (position % page),
                    sizeof header);
        return header;
    };
    const uint64_t head = __atomic_load_n(&ring_->data_head, __ATOMIC_ACQUIRE);
    const perf_event_header last = header_at(head);
    return last.type == PERF_RECORD_EXIT && is_exec(header_at(head + last.size));
}

// A task's event can be opened on an offline CPU, and counts once the CPU is online.
size_t FamilyWatch::fds_needed(const Kernel &kernel, size_t threads) {
    const size_t fds = threads * present_cpus(kernel).size();
    return fds <= descriptor_limit() / 4 ? fds : 0;
}

FamilyWatch::FamilyWatch(const Kernel &kernel, std::span<const pid_t> threads, const Waker *waker,
                         Observer observer)
    : observer_(std::move(observer)) {
    for (const pid_t thread : threads) {
        threads_.emplace(thread, 0);
    }
    try {
        if (observer_ || fds_needed(kernel, threads.size()) != 0) {
            open(kernel, waker);
            return;
        }
    } catch (const Error &error) {
        if (error.reason() != PERFATTACH_REASON_LIMIT) {
            throw;
        }
    }
    rings_.clear();
    events_.clear();
    threads_.clear();
    failure_ = family_too_large;
}

void FamilyWatch::open(const Kernel &kernel, const Waker *waker) {
    const CpuList cpus = present_cpus(kernel);
    const size_t bytes = std::max<size_t>(
        std::clamp<size_t>(std::bit_floor((1 << 20) / cpus.size()), 32 << 10, 128 << 10),
        getpagesize());
    perf_event_attr attr = exec_records();
    attr.inherit = attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.clockid = CLOCK_MONOTONIC;
    attr.wakeup_watermark = observer_ ? 1 : bytes / 8;
    for (const int cpu : cpus) {
        int first = -1;
        for (auto thread = threads_.begin(); thread != threads_.end();) {
            Opened opened = kernel.open_event(attr, {thread->first, cpu}, -1);
            // The thread has exited, or the set cannot count it either.
            if (opened.error == ESRCH || opened.error == EACCES) {
                thread = threads_.erase(thread);
                continue;
            }
            if (!opened.fd) {
                throw system_error(opened.error, "watch the target's descendants");
            }
            const int event = events_.emplace_back(std::move(opened.fd)).get();
            if (first < 0) {
                rings_.emplace_back(first = event, bytes);
                if (waker) {
                    waker->watch(event);
                }
            } else if (const int code = kernel.control(event, PERF_EVENT_IOC_SET_OUTPUT, first)) {
                throw system_error(code, "watch the target's descendants");
            }
            ++thread;
        }
    }
}

// A task's records can be spread over several CPUs' rings. Only records from before `now` are
// applied, because all their predecessors are certain to be visible.
void FamilyWatch::drain() {
    const uint64_t now = monotonic_now();
    for (RingBuffer &ring : rings_) {
        ring.load_head();
        failure_ = ring.may_have_overflowed() ? family_too_fast : failure_;
    }
    for (;;) {
        RingBuffer *oldest = nullptr;
        for (RingBuffer &ring : rings_) {
            if (!ring.empty() && record_time(ring) <= (oldest ? record_time(*oldest) : now)) {
                oldest = &ring;
            }
        }
        if (!oldest) {
            break;
        }
        if (!failure_) {
            apply(*oldest);
        }
        oldest->pop();
    }
    if (failure_) {
        threads_.clear();
    }
}

void FamilyWatch::apply(const RingBuffer &ring) {
    using Ids = std::array<pid_t, 2>;
    const perf_event_header header = header_of(ring);
    const Ids first = std::bit_cast<Ids>(ring.word(1));
    const pid_t pid = first[0];
    // In a fork or exit record, each id is followed by the parent's.
    const bool is_of_task = header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT;
    const pid_t tid = is_of_task ? std::bit_cast<Ids>(ring.word(2))[0] : first[1];
    if (header.type == PERF_RECORD_FORK) {
        threads_[tid] = pid;
    } else if (header.type == PERF_RECORD_EXIT) {
        was_cut_off_ |= in_exec_.erase(tid) != 0;
        threads_.erase(tid);
    } else if (header.type == PERF_RECORD_MMAP) {
        in_exec_.erase(tid);
    } else if (is_exec(header)) {
        in_exec_.insert(tid);
        // An exec gives a non-leader thread the leader's id. Its old id gets no exit record.
        if (!threads_.contains(tid)) {
            std::erase_if(threads_, [&](const auto &thread) { return thread.second == pid; });
            threads_[tid] = pid;
        }
    } else if (header.type == PERF_RECORD_LOST) {
        failure_ = family_too_fast;
    }
    if (observer_ && is_of_task) {
        observer_({header.type == PERF_RECORD_FORK ? ThreadChange::started : ThreadChange::ended,
                   pid, tid, std::bit_cast<Ids>(ring.word(2))[1]});
    } else if (observer_ && header.type == PERF_RECORD_COMM) {
        observer_({is_exec(header) ? ThreadChange::ran_exec : ThreadChange::renamed, pid, tid, 0,
                   std::bit_cast<std::array<char, 16>>(std::array{ring.word(2), ring.word(3)})});
    }
}

} // namespace perfattach
