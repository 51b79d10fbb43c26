// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "process/change.hpp"
#include "process/process.hpp"

#include <deque>
#include <unordered_map>

namespace perfattach {

// What each process had mapped at the time of a sample, even if it has since changed or exited.
//
// Changes are replayed up to each sample's time. procfs supplies the state from before the first
// record, so any entry can be evicted and read again.
class History {
public:
    // The `catch_up` callback must pass all changes up to the present to enqueue().
    History(const Kernel &kernel, Budget &budget, std::function<void()> catch_up)
        : kernel_(kernel), budget_(budget), charge_(budget, Budget::history),
          catch_up_(std::move(catch_up)) {}

    // Queues changes that may be later than samples still to come.
    void enqueue(std::vector<Change> changes);
    void advance_to(uint64_t time);

    // Reads the process from procfs if it is unknown. The reference is valid until the next
    // advance_to() or evict_unused().
    Process &process(pid_t pid, pid_t tid);
    // A different process has the pid now.
    void forget(pid_t pid) { processes_.erase(pid); }
    void clear();

    // Rereads the mappings, unless the process has since called exec.
    void reread_maps(Process &process, pid_t tid);
    const std::string &comm(Process &process, pid_t tid);

    // A BPF program or other code that the kernel made at run time, while it is loaded.
    Region *kernel_code_at(uint64_t address) const { return kernel_code_.region_at(address); }

    // Evicts processes that have exited, have long been idle, or do not fit the budget.
    void evict_unused();
    uint64_t now() const { return now_; }

    // Whether changes were lost since the last call.
    bool take_loss() { return std::exchange(lost_changes_, false); }

private:
    // The code mappings in procfs, without those that a pending change affects.
    struct Listing {
        uint64_t time = 0;
        pid_t thread = 0; // whose maps file was read
        std::vector<Extent> extents;
        bool is_certain = false; // no records have been lost since now()
    };

    // Its last samples come after the record of its exit, and need its name.
    struct ExitedThread {
        uint64_t time;
        pid_t pid;
        pid_t tid;
    };

    Listing list_code(const Process &process, pid_t tid);
    void check_after_gap(Process &process, pid_t tid);
    void apply_listing(Process &process, Listing listing);
    void map(Process &process, const Extent &extent, uint64_t time);
    void apply(const Change &change);
    void apply_fork(const Change &change);
    void apply_exec(const Change &change);
    void clear_processes();
    Process &add(Process process);
    Process *find(pid_t pid);
    std::optional<std::string> read(pid_t pid, pid_t tid, std::string_view file) const;

    const Kernel &kernel_;
    const Budget &budget_;
    Budget::Charge charge_;
    std::function<void()> catch_up_;
    std::deque<Change> pending_; // by time
    std::deque<ExitedThread> exited_threads_;
    std::unordered_map<pid_t, Process> processes_;
    Process kernel_code_{0, 0};
    uint64_t now_ = 0;
    uint64_t gaps_ = 0; // how many times records were lost
    uint64_t gap_until_ = 0;
    bool lost_changes_ = false;
};

} // namespace perfattach
