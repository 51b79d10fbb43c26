// SPDX-License-Identifier: MIT
#pragma once

#include "process/modules.hpp"

#include <map>
#include <mutex>

namespace perfattach {

// A process's code, as it was when it was last read.
struct KnownProcess {
    explicit KnownProcess(Budget &budget) : charge(budget, Budget::history) {}

    // Reads its mappings again, and keeps the regions that have not changed. Returns false, and
    // changes nothing, if it has exited. Throws if the caller may not read them.
    bool update(const Kernel &kernel, pid_t pid, size_t memory);
    // Starts afresh with a region whose file has been overwritten.
    Region &renew(const Region &region);

    std::timed_mutex mutex; // held by the call that is naming its addresses
    std::atomic<uint64_t> read_at = 0;
    std::string start_time;
    uint64_t mount_namespace = 0;
    std::shared_ptr<Image> image;
    Regions regions;
    bool is_cut = false; // some mappings did not fit the budget
    Budget::Charge charge;
};

// The processes that a symbolizer has been asked about lately. Thread-safe.
class KnownProcesses {
public:
    static constexpr uint64_t kept_for = 10'000'000'000;

    explicit KnownProcesses(Budget &budget) : budget_(budget) {}

    std::shared_ptr<KnownProcess> find_or_add(pid_t pid);
    // Returns true if any are left.
    bool evict_unused();

private:
    Budget &budget_;
    std::mutex mutex_;
    std::map<pid_t, std::shared_ptr<KnownProcess>> processes_;
};

} // namespace perfattach
