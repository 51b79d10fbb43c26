// SPDX-License-Identifier: MIT
#include "labels/label_log.hpp"

#include "base/error.hpp"
#include "kernel/clock.hpp"

#include <sys/mman.h>

namespace perfattach {
namespace {

constexpr uint64_t still_alive = UINT64_MAX;
constexpr size_t most_candidates = 128;
constexpr size_t threads_bytes = LabelLog::most_threads * sizeof(LabelLog::Thread);
constexpr auto acquire = std::memory_order_acquire;
constexpr auto release = std::memory_order_release;

} // namespace

LabelLog::LabelLog(size_t blocks) {
    const size_t bytes = (blocks * sizeof(Block)) + threads_bytes;
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        throw system_error(errno, "map the log of labels");
    }
    (void)madvise(memory, bytes, MADV_WIPEONFORK);
    blocks_ = {static_cast<Block *>(memory), blocks};
    threads_ = reinterpret_cast<Thread *>(blocks_.data() + blocks);
}

LabelLog::~LabelLog() {
    munmap(blocks_.data(), blocks_.size_bytes() + threads_bytes);
}

// Double hashing: with one step for all tids, used entries would form long runs.
LabelLog::Thread &LabelLog::candidate(pid_t tid, size_t attempt) const {
    const auto key = static_cast<size_t>(tid);
    const size_t step = 1 + ((key * 7603) % (most_threads - 1));
    return threads_[(key + (attempt * step)) % most_threads];
}

// The entry of a thread that has just ended is taken last, as its samples may be still to come.
LabelLog::Thread *LabelLog::add_thread(pid_t tid, uint64_t time) noexcept {
    for (;;) {
        Thread *oldest = nullptr;
        uint64_t ended_at = still_alive;
        for (size_t attempt = 0; attempt < most_candidates; attempt++) {
            Thread &entry = candidate(tid, attempt);
            if (const uint64_t its_end = entry.ended_at.load(acquire); its_end < ended_at) {
                oldest = &entry;
                ended_at = its_end;
            }
            if (oldest && (ended_at == 0 || ended_at + (10 * second) < time)) {
                break;
            }
        }
        if (!oldest) {
            return nullptr;
        }
        if (oldest->ended_at.compare_exchange_strong(ended_at, still_alive)) {
            oldest->tid.store(0, release);
            begin_block(*oldest, 0, 0, 0);
            oldest->tid.store(tid, release);
            return oldest;
        }
    }
}

void LabelLog::remove_thread(Thread &thread, uint64_t time) noexcept {
    change(thread, 0, time);
    const uint64_t ticket = thread.ticket.load(acquire);
    block(ticket).state.store(2 * ticket, release);
    thread.ended_at.store(time, release);
}

void LabelLog::begin_block(Thread &thread, uint64_t previous, uint64_t id, uint64_t time) noexcept {
    for (;;) {
        const uint64_t ticket = next_ticket_.fetch_add(1, std::memory_order_relaxed);
        Block &fresh = block(ticket);
        uint64_t state = fresh.state.load(acquire);
        if (state % 2 == 0 && fresh.state.compare_exchange_strong(state, (2 * ticket) + 1)) {
            fresh.previous.store(previous, release);
            fresh.changes[0].time.store(time, release);
            fresh.changes[0].id.store(id, release);
            fresh.used.store(1, release);
            thread.ticket.store(ticket, release);
            return;
        }
    }
}

uint64_t LabelLog::current(const Thread &thread) const noexcept {
    const Block &own = block(thread.ticket.load(acquire));
    return own.changes[own.used.load(acquire) - 1].id.load(acquire);
}

void LabelLog::change(Thread &thread, uint64_t id, uint64_t time) noexcept {
    const uint64_t ticket = thread.ticket.load(acquire);
    Block &own = block(ticket);
    const size_t used = own.used.load(acquire);
    own.changes[used].time.store(time, release);
    own.changes[used].id.store(id, release);
    own.used.store(used + 1, release);
    // The next block repeats this change, as the full one may be overwritten soon.
    if (used + 1 == own.changes.size()) {
        begin_block(thread, ticket, id, time);
        own.state.store(2 * ticket, release);
    }
}

// A tid can have several entries, of threads that had it in turn.
std::optional<uint64_t> LabelLog::find(pid_t tid, uint64_t time) const noexcept {
    uint64_t ticket = 0;
    uint64_t earliest_end = still_alive;
    for (size_t attempt = 0; attempt < most_candidates; attempt++) {
        const Thread &entry = candidate(tid, attempt);
        const bool is_its = entry.tid.load(acquire) == tid;
        const uint64_t ended_at = entry.ended_at.load(acquire);
        const uint64_t its_ticket = entry.ticket.load(acquire);
        if (ended_at == 0) {
            break;
        }
        if (is_its && time <= ended_at && ended_at <= earliest_end &&
            entry.tid.load(acquire) == tid) {
            ticket = its_ticket;
            earliest_end = ended_at;
        }
    }
    return ticket != 0 ? search(ticket, time) : 0;
}

// A thread's first block starts with a change to no labels at time 0, which ends the search.
std::optional<uint64_t> LabelLog::search(uint64_t ticket, uint64_t time) const noexcept {
    for (;;) {
        const Block &each = block(ticket);
        size_t later = each.changes[0].time.load(acquire) <= time ? each.used.load(acquire) : 0;
        while (later > 0 && each.changes[later - 1].time.load(acquire) > time) {
            later--;
        }
        const uint64_t found =
            later > 0 ? each.changes[later - 1].id.load(acquire) : each.previous.load(acquire);
        if (each.state.load(acquire) / 2 != ticket) {
            return std::nullopt;
        }
        if (later > 0) {
            return found;
        }
        ticket = found;
    }
}

double LabelLog::laps() const noexcept {
    return static_cast<double>(next_ticket_.load(acquire)) / static_cast<double>(blocks_.size());
}

} // namespace perfattach
