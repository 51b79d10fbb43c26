// SPDX-License-Identifier: MIT
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

namespace perfattach {

// When each thread changed its labels, for as far back as a fixed amount of memory reaches. It has
// no locks. A forked child gets an empty log.
//
// A thread appends to a block of its own. When that is full it takes the next one that no thread
// holds, in a circle. So busy threads share all the memory, and a quiet thread's last change stays.
class LabelLog {
public:
    // One thread's entry. Only that thread passes it to the log.
    struct Thread {
        std::atomic<pid_t> tid;
        std::atomic<uint64_t> ended_at; // 0 if the entry is unused, and all ones while it lives
        std::atomic<uint64_t> ticket;   // of its block
    };

    // A prime, so that the search for an entry can step by any number. It seldom fails before four
    // fifths of the entries are in use.
    static constexpr size_t most_threads = 12289;

    // The log has room for about 13 changes in each block. `blocks` is a power of two, above
    // `most_threads`.
    explicit LabelLog(size_t blocks);
    LabelLog(const LabelLog &) = delete;
    ~LabelLog();

    // Returns null if there is no room.
    Thread *add_thread(pid_t tid, uint64_t time) noexcept;
    void remove_thread(Thread &thread, uint64_t time) noexcept;

    uint64_t current(const Thread &thread) const noexcept;
    void change(Thread &thread, uint64_t id, uint64_t time) noexcept;

    // Returns the id that a thread had at a time, or nullopt if that has been overwritten. Any
    // thread may call these two.
    std::optional<uint64_t> find(pid_t tid, uint64_t time) const noexcept;
    // How often all of the log has been written.
    double laps() const noexcept;

private:
    struct Change {
        std::atomic<uint64_t> time;
        std::atomic<uint64_t> id;
    };

    struct alignas(256) Block {
        // Twice its ticket, plus 1 while a thread holds it. A reader checks it after reading.
        std::atomic<uint64_t> state;
        std::atomic<uint64_t> previous; // the ticket of the thread's block before it, or 0
        std::atomic<size_t> used;
        std::array<Change, 14> changes;
    };

    Block &block(uint64_t ticket) const { return blocks_[ticket & (blocks_.size() - 1)]; }
    Thread &candidate(pid_t tid, size_t attempt) const;
    void begin_block(Thread &thread, uint64_t previous, uint64_t id, uint64_t time) noexcept;
    std::optional<uint64_t> search(uint64_t ticket, uint64_t time) const noexcept;

    std::span<Block> blocks_; // one mapping, with the threads after the blocks
    Thread *threads_;
    alignas(64) std::atomic<uint64_t> next_ticket_ = 1;
};

} // namespace perfattach
