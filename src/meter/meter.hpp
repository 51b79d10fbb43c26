// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/ownership.hpp"
#include "meter/charger.hpp"
#include "meter/roster.hpp"

namespace perfattach {

// A perfattach_meter. Each public method is one call of the C API, and may come from any thread.
class Meter {
public:
    static constexpr uint32_t known_read_flags =
        PERFATTACH_READ_CACHED | PERFATTACH_READ_DELTA | PERFATTACH_READ_PER_CPU;

    Meter(std::vector<EventGroup> events, MeterOptions options);
    Meter(const Meter &) = delete;

    bool can_be_destroyed() const { return ownership_.allows_destruction(); }

    void start();
    void stop();

    // It gives the time up to which the counts go.
    uint64_t read_totals(uint32_t flags, OutArray<perf_set_count> &out);
    size_t read_cgroups(uint32_t flags, Snapshot &snapshot);
    std::optional<Error> explain(size_t event);

    // All but its fallback.
    perfattach_meter_info info();
    const std::optional<Error> &why_not_bpf() const { return why_not_bpf_; }
    void describe_events(OutArray<perf_set_event> &out) const;

private:
    using Work = Ownership::Work;
    // A census takes time in proportion to the cgroups, so the meter's thread spaces them out.
    enum class Census { if_cheap, if_needed };

    std::unique_ptr<Charger> open_charger();
    bool uses_bpf() const {
        return options_.method != PERFATTACH_METER_METHOD_EVENTS && !why_not_bpf_;
    }
    uint64_t time_of_counts(uint32_t flags, Census census);
    void tend() noexcept;

    // These need the upkeep lock.
    void catch_up(Census census);
    void follow_cpus();
    void take_census(Census census);
    void release_delivered();

    Ownership ownership_{"meter"};
    const MeterOptions options_;
    const Columns columns_;
    std::optional<Error> why_not_bpf_;
    std::atomic<uint64_t> flushed_at_ = 0;

    // For whatever makes syscalls. It is taken before the other.
    std::mutex upkeep_;
    std::unique_ptr<Charger> charger_;
    bool is_running_ = false;
    bool has_started_ = false;
    bool needs_census_ = true;
    uint64_t next_census_ = 0;
    uint64_t next_look_at_cpus_ = 0;
    std::optional<Error> cpu_failure_;

    // All that a cached read takes. It is never held across a syscall of ours.
    std::mutex reading_;
    Accounts accounts_;
    Roster roster_;

    std::optional<PeriodicThread> thread_;
};

} // namespace perfattach
