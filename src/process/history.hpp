// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "process/change.hpp"
#include "process/process.hpp"

#include <deque>
#include <unordered_map>

namespace perfattach {

// What each process had mapped at the time of a sample, though it may since have changed or gone.
//
// Changes are replayed up to each sample's time. procfs fills in what happened before they began,
// so anything here can be forgotten, at the price of reading it again.
class History {
public:
    // `catch_up` passes the changes up to this moment to expect().
    History(const Kernel &kernel, Budget &budget, std::function<void()> catch_up)
        : kernel_(kernel), budget_(budget), charge_(budget, Budget::history),
          catch_up_(std::move(catch_up)) {}

    // Queues changes that may be later than samples still to come.
    void expect(std::vector<Change> changes);
    void advance_to(uint64_t time);

    // Reads a process from procfs if it is unknown. It lasts until the next advance or sweep.
    Process &process(pid_t pid, pid_t tid);
    // A different process has the pid now.
    void forget(pid_t pid) { processes_.erase(pid); }
    void clear();

    // Reads the mappings again, unless the process has moved on to another program.
    void reread_maps(Process &process, pid_t tid);
    const std::string &comm(Process &process, pid_t tid);

    // A BPF program or other code that the kernel made at run time, while it is loaded.
    Region *kernel_code_at(uint64_t address) const { return kernel_code_.region_at(address); }

    // Forgets processes that have ended, have long been quiet, or do not fit the budget.
    void sweep();
    uint64_t now() const { return now_; }

    // Whether changes were lost since the last call.
    bool take_loss() { return std::exchange(lost_changes_, false); }

private:
    // What procfs shows, and the part of it that no change yet to be applied has touched.
    struct Listing {
        uint64_t time = 0;
        pid_t thread = 0; // that showed it
        std::vector<Extent> extents;
        bool is_certain = false; // no records have been lost since now()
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
    std::unordered_map<pid_t, Process> processes_;
    Process kernel_code_{0, 0};
    uint64_t now_ = 0;
    uint64_t gaps_ = 0; // in the records
    uint64_t gap_until_ = 0;
    bool lost_changes_ = false;
};

} // namespace perfattach
