// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/fork_guard.hpp"
#include "meter/backend.hpp"
#include "meter/cgroup_slots.hpp"

namespace perfattach {

// A perfattach_meter. Each public method is one call of the C API, and may come from any thread.
class Meter {
public:
    static constexpr uint32_t known_read_flags =
        PERFATTACH_READ_CACHED | PERFATTACH_READ_DELTA | PERFATTACH_READ_PER_CPU;

    Meter(const Kernel &kernel, std::vector<EventGroup> events, MeterOptions options);
    Meter(const Meter &) = delete;

    bool can_be_destroyed() const { return fork_guard_.allows_destruction(); }

    void start();
    void stop();

    // Returns the time at which the counts were flushed.
    uint64_t read_totals(uint32_t flags, OutArray<perf_set_count> &out);
    size_t read_cgroups(uint32_t flags, Snapshot &snapshot);
    std::optional<Error> explain(size_t event);

    // Leaves `fallback` unset; see why_not_bpf().
    perfattach_meter_info info();
    const std::optional<Error> &why_not_bpf() const { return why_not_bpf_; }
    void describe_events(OutArray<perf_set_event> &out) const;

private:
    using Lock = ForkGuard::Lock;
    // A cgroup scan takes time in proportion to the number of cgroups, so if_cheap limits its rate.
    enum class Scan { if_cheap, if_needed };

    std::unique_ptr<MeterBackend> open_backend();
    bool uses_bpf() const {
        return options_.method != PERFATTACH_METER_METHOD_EVENTS && !why_not_bpf_;
    }
    uint64_t time_of_counts(uint32_t flags, Scan scan);
    void update_in_background() noexcept;

    // These require updating_.
    void update(Scan scan);
    void follow_cpus();
    void scan_cgroups(Scan scan);
    void release_delivered();

    ForkGuard fork_guard_{"meter"};
    const Kernel &kernel_;
    const MeterOptions options_;
    const Columns columns_;
    std::optional<Error> why_not_bpf_;
    std::atomic<uint64_t> flushed_at_ = 0;

    // Guards everything that makes syscalls. Taken before reading_.
    std::mutex updating_;
    std::unique_ptr<MeterBackend> backend_;
    bool is_running_ = false;
    bool has_started_ = false;
    bool needs_scan_ = true;
    uint64_t next_scan_ = 0;
    uint64_t next_cpu_poll_ = 0;
    std::optional<Error> cpu_failure_;

    // The only lock that a cached read takes. It is never held across a syscall of ours.
    std::mutex reading_;
    Intervals intervals_;
    CgroupSlots slots_;

    std::optional<PeriodicThread> thread_;
};

} // namespace perfattach
