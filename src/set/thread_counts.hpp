// SPDX-License-Identifier: MIT
#pragma once

#include "set/exit_counts.hpp"

#include <deque>
#include <list>

namespace perfattach {

// The rows of each thread of a PERF_SET_PER_THREAD set.
//
// An inherited event shows only the sum of its copies, until a thread exits. So each living thread
// has events of its own. A new thread gets those a moment late, and its exit records make up for
// it, where the kernel writes them.
class ThreadCounts {
public:
    // The set's groups are open, and stopped. The waker, if any, wakes when follow() is due.
    ThreadCounts(Context &context, std::span<const Group> groups, Scratch &scratch,
                 const Waker *waker);
    ThreadCounts(const ThreadCounts &) = delete;

    static size_t fds_needed(Context &context, std::span<const Group> groups);

    // Notes the threads that have started or ended.
    void follow();
    void open_new_threads();
    // Call it after the set's events have been replaced.
    void reopen();
    void switch_groups(bool on) const;
    void stop_quietly() const noexcept;
    void reset();

    size_t size() const { return threads_.size(); }
    void read(Since since, OutArray<perf_set_thread> &threads, OutArray<perf_set_count> &counts);

private:
    using Rows = std::vector<perf_set_count>;

    // The sum of one event's exit records.
    struct Exit {
        size_t parts = 0;
        uint64_t raw = 0;
        uint64_t enabled = UINT64_MAX;
        uint64_t running = 0;
    };

    struct Counted {
        perf_set_thread identity;
        bool has_ended = false;
        std::vector<Group> groups; // while it lives
        // By Since: its last rows once it has ended, and whether the interval has all its life.
        std::array<Rows, 2> last_rows;
        std::array<bool, 2> has_whole_life{};
        std::map<size_t, Exit> exits; // by event, until all its parts have come
    };
    using Position = std::list<Counted>::iterator;

    void watch();
    void watch_again();
    void apply(const ThreadChange &change);
    void apply(const ExitCount &count);
    Position add(pid_t pid, pid_t tid, std::string_view name);
    void open(Counted &thread);
    void end(Position thread);
    void forget(Position thread);
    // The rows of a thread that has no events.
    Rows missing_rows() const;
    Rows rows_of(Counted &thread, Since since);
    void add_to_others(Since since, const Rows &rows);
    void note_missed_threads();

    Context &context_;
    std::span<const Group> groups_;
    Scratch &scratch_;
    const Waker *waker_;
    std::list<Counted> threads_;
    std::map<pid_t, Position> latest_; // by tid
    std::vector<Position> unopened_;
    std::deque<Position> ended_;
    std::optional<Position> others_; // those that were missed, or ended long ago
    std::optional<FamilyWatch> family_;
    ExitCounts exit_counts_;
};

} // namespace perfattach
