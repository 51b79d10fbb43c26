// SPDX-License-Identifier: MIT
// Machines that we lack: a sysfs of fixtures, and a model of how the kernel counts.
#pragma once

#include "set/set.hpp"
#include "unit/harness.hpp"

#include <deque>

namespace unit {

using namespace perfattach;

inline constexpr uint32_t big_type = PERF_TYPE_RAW;
inline constexpr uint32_t small_type = 10;
inline constexpr uint32_t first_imc_type = 20;

inline constexpr perf_set_opts own_thread = {.scope = PERF_SET_SCOPE_THREAD};

// One event that the library has opened. Its descriptor is a socket, which the machine keeps
// stocked with the answers to the next few reads.
struct KernelEvent {
    perf_event_attr attr;
    Place place;
    uint32_t pmu;
    int fd;
    ino_t inode;
    KernelEvent *leader = nullptr;
    std::vector<KernelEvent *> members; // of a leader, itself first
    bool on = false;
    bool dead = false;    // its CPU has been offline
    bool evicted = false; // pinned, and it lost its counters
    uint64_t value = 0;
    uint64_t enabled = 0;
    uint64_t running = 0;
    size_t stocked = 0;

    bool is_open() const;
};

// It has the core PMU "cpu", with four counters, until it is made hybrid.
class Machine : private Folder, public Kernel {
public:
    explicit Machine(std::string_view online);

    using Folder::write;
    void write_pmu(std::string_view pmu, std::string_view file, std::string_view text) const;
    void add_pmu(std::string_view name, uint32_t type) const;
    void make_hybrid(std::string_view big_cpus, std::string_view small_cpus);
    // Adds uncore_imc_0 and so on, each with the event cas_count_read.
    void add_memory_controllers(uint32_t count, std::string_view cpumask);
    // Hands the controllers' events on, as the kernel does when their CPU is about to leave.
    void move_memory_controllers(int from, int to, std::string_view cpumask);
    void add_threads(int count) const;
    // The events of a CPU that leaves are dead for good.
    void set_online(std::string_view cpus);
    void evict_pinned_groups();
    // The target runs on this CPU for a second, in which each kind of event happens so often.
    void run(int cpu, uint64_t occurrences);

    size_t counters_per_pmu = 4;
    // What an event counts for each occurrence.
    std::function<uint64_t(const KernelEvent &)> rate = [](const auto &) { return 1; };
    // The percentage of the time for which a hardware group gets its counters.
    std::function<uint64_t(const KernelEvent &leader)> share = [](const auto &) { return 100; };
    // Called first in each perf_event_open. It can change the machine, or give an errno.
    std::function<int(const perf_event_attr &, Place)> on_open;

    std::vector<const KernelEvent *> open_events() const;
    // The CPUs of the open events of one PMU, each as often as it has one: "0,0,4".
    std::string cpus_of(uint32_t pmu) const;
    // Brings every answer up to date.
    void restock() const;

    struct Calls {
        size_t opens = 0;
        size_t ioctls = 0;
        size_t reads = 0;
    };
    mutable Calls calls;

    Opened open_event(const perf_event_attr &attr, Place place, int leader) const override;
    int control(int event, unsigned long request, unsigned long argument) const override;

private:
    int refusal(const KernelEvent &event) const;
    bool serves(uint32_t pmu, int cpu) const;
    uint64_t share_of(const KernelEvent &leader) const;
    void restock(KernelEvent &event) const;

    CpuList online_;
    std::map<uint32_t, CpuList> hybrid_cpus_;
    uint32_t controllers_ = 0;
    int departures_ = 0;
    mutable std::deque<KernelEvent> events_;
    mutable std::map<int, KernelEvent *> by_fd_;
};

using Counts = std::vector<perf_set_count>;

// A set on a scripted machine.
class ScriptedSet {
public:
    ScriptedSet(Machine &machine, std::string_view events, const perf_set_opts &opts = {});

    // Reaches the set, with the machine's answers up to date.
    Set *operator->();

    Counts totals();
    Counts per_cpu();
    Counts delta();

private:
    template <Rows rows, Since since>
    Counts read();

    Machine &machine_;
    Set set_;
};

// Rows as "2000 scaled partial, not counted starved", each after "CPU: " if it has one.
std::string describe(const Counts &rows);

#define assert_rows(rows, expected) assert_text(unit::describe(rows), expected)

} // namespace unit
