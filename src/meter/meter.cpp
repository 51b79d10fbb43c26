// SPDX-License-Identifier: MIT
#include "meter/meter.hpp"

#include "base/shortfall.hpp"
#include "kernel/perf/refusal.hpp"
#include "meter/cgroup_scan.hpp"

namespace perfattach {
namespace {

constexpr uint64_t cpu_poll_interval = second / 4;

uint64_t update_period(const MeterOptions &options) {
    return std::min(options.max_age_ns / 2, cpu_poll_interval);
}

Query query_of(uint32_t flags) {
    return {(flags & PERFATTACH_READ_DELTA) != 0 ? since_delta : since_reset,
            (flags & PERFATTACH_READ_PER_CPU) != 0};
}

} // namespace

Meter::Meter(const Kernel &kernel, std::vector<EventGroup> events, MeterOptions options)
    : kernel_(kernel), options_(std::move(options)),
      columns_(kernel, std::move(events), options_.set), backend_(open_backend()),
      intervals_(columns_, backend_->table()),
      slots_(backend_->table(), intervals_, options_.cgroups) {
    place_named(*backend_, options_.cgroups);
    update(Scan::if_needed);
    if (cpu_failure_) {
        throw Error(*cpu_failure_);
    }
    thread_.emplace("perfattach-mtr", std::chrono::nanoseconds(update_period(options_)),
                    [this] { update_in_background(); });
}

std::unique_ptr<MeterBackend> Meter::open_backend() {
    if (options_.method != PERFATTACH_METER_METHOD_EVENTS) {
        try {
            return open_bpf_backend(kernel_, columns_, options_);
        } catch (const Error &error) {
            // The event backend would need even more of the exhausted resource.
            if (options_.method == PERFATTACH_METER_METHOD_BPF || error.is_shortage()) {
                throw error.on_event(-1);
            }
            why_not_bpf_ = error.on_event(-1);
        }
    }
    return open_event_backend(kernel_, columns_, options_);
}

void Meter::start() {
    const Lock updating(fork_guard_, updating_);
    if (is_running_) {
        return;
    }
    // Hotplug while stopped is not a gap, and a cgroup found before the first start is not late.
    update(Scan::if_needed);
    backend_->start();
    follow_cpus();
    is_running_ = has_started_ = true;
    follow_cpus();
}

void Meter::stop() {
    const Lock updating(fork_guard_, updating_);
    if (!is_running_) {
        return;
    }
    follow_cpus();
    backend_->stop();
    is_running_ = false;
    update(Scan::if_cheap);
}

uint64_t Meter::time_of_counts(uint32_t flags, Scan scan) {
    fork_guard_.require();
    if ((flags & PERFATTACH_READ_CACHED) != 0) {
        const uint64_t flushed_at = flushed_at_;
        // The coarse clock is quicker to read, and lags by a tick or a few.
        constexpr uint64_t longest_lag = second / 10;
        if (coarse_monotonic_now() + longest_lag - flushed_at <= options_.max_age_ns ||
            monotonic_now() - flushed_at <= options_.max_age_ns) [[likely]] {
            return flushed_at;
        }
    }
    const NoCancellation no_cancellation;
    const Lock updating(fork_guard_, updating_);
    update(scan);
    return flushed_at_;
}

uint64_t Meter::read_totals(uint32_t flags, OutArray<perf_set_count> &out) {
    const uint64_t time = time_of_counts(flags, Scan::if_cheap);
    const Query query = query_of(flags);
    const std::lock_guard reading(reading_);
    out.require(intervals_.rows_per_slot(query));
    intervals_.write_totals(query, out);
    return time;
}

size_t Meter::read_cgroups(uint32_t flags, Snapshot &snapshot) {
    const uint64_t time = time_of_counts(flags, Scan::if_needed);
    // Without BPF, cgroups that have no slot are not counted at all.
    const uint32_t overflow_flags = uses_bpf() ? 0 : PERF_SET_COUNT_PARTIAL;
    size_t cgroups = 0;
    {
        const std::lock_guard filling(snapshot.mutex);
        const Lock reading(fork_guard_, reading_);
        slots_.read(query_of(flags), overflow_flags, snapshot);
        snapshot.info.time_ns = time;
        cgroups = snapshot.info.cgroups;
    }
    // The counts have been delivered, so the call must not fail now.
    if_readable([&] {
        if ((flags & PERFATTACH_READ_CACHED) == 0) {
            const Lock updating(fork_guard_, updating_);
            release_delivered();
        }
        return true;
    });
    return cgroups;
}

// A failure here leaves the cache stale, so the next read updates it and reports the error.
void Meter::update_in_background() noexcept {
    try {
        const Lock updating(fork_guard_, updating_);
        const uint64_t age_at_next_wakeup = monotonic_now() - flushed_at_ + update_period(options_);
        if (age_at_next_wakeup >= options_.max_age_ns / 4 * 3) {
            update(Scan::if_cheap);
            return;
        }
        if (is_running_) {
            follow_cpus();
        }
        release_delivered();
    } catch (const std::exception &) {
        return;
    }
}

void Meter::update(Scan scan) {
    if (monotonic_now() >= next_cpu_poll_) {
        follow_cpus();
    }
    release_delivered();
    scan_cgroups(scan);
    {
        const std::lock_guard reading(reading_);
        slots_.read_slot_changes();
    }
    const uint64_t began = monotonic_now();
    backend_->flush();
    if (backend_->has_new_gaps()) {
        follow_cpus();
    }
    const bool overflow_ran = std::atomic_ref(backend_->table().state->overflowed).exchange(0);
    const std::lock_guard reading(reading_);
    slots_.confirm_removals();
    slots_.note_overflow(slots_.overflowed(), overflow_ran);
    needs_scan_ |= overflow_ran && slots_.overflowed() == 0;
    flushed_at_ = began;
}

// A failure does not fail the read: the counts are marked partial, and the next poll retries.
void Meter::follow_cpus() {
    next_cpu_poll_ = monotonic_now() + cpu_poll_interval;
    try {
        const std::vector<perf_set_cpu> cpus = backend_->follow_cpus();
        const char *shortfall = is_running_ ? backend_->shortfall() : nullptr;
        const std::lock_guard reading(reading_);
        intervals_.note_cpus(cpus, options_.set.cpus.has_value(), is_running_);
        cpu_failure_.reset();
        if (shortfall) {
            intervals_.mark_all_cpus_partial();
            cpu_failure_ = Error(EAGAIN, PERFATTACH_REASON_GAP, "{}", shortfall);
        }
    } catch (const Error &error) {
        cpu_failure_ = error.on_event(-1);
        if (is_running_) {
            const std::lock_guard reading(reading_);
            intervals_.mark_all_cpus_partial();
        }
    }
}

void Meter::scan_cgroups(Scan scan) {
    constexpr uint64_t interval_per_scan_time = 20;
    const uint64_t began = monotonic_now();
    if (scan == Scan::if_cheap && began < next_scan_) {
        return;
    }
    needs_scan_ |= backend_->poll_cgroups();
    if (needs_scan_ && options_.follows_tree) {
        const size_t unplaced =
            place_descendants(*backend_, options_.cgroups.front(), has_started_);
        const std::lock_guard reading(reading_);
        slots_.note_overflow(unplaced, false);
    }
    needs_scan_ = false;
    next_scan_ = began + (monotonic_now() - began) * interval_per_scan_time;
}

void Meter::release_delivered() {
    for (;;) {
        std::unique_lock reading(reading_);
        const std::optional<Slot> slot = slots_.take_delivered();
        if (!slot) {
            return;
        }
        needs_scan_ |= slots_.overflowed() > 0;
        reading.unlock();
        backend_->release(*slot);
    }
}

std::optional<Error> Meter::explain(size_t event) {
    const Lock updating(fork_guard_, updating_);
    if (event >= columns_.all().size()) {
        throw invalid_argument("there is no event {}; the meter has {}, numbered from 0", event,
                               columns_.all().size());
    }
    const Column &column = columns_.all()[event];
    if (column.unsupported) {
        return column.unsupported;
    }
    update(Scan::if_cheap);
    std::array<perf_set_count, PERFATTACH_METER_MAX_EVENTS> rows{};
    OutArray out(rows.data(), rows.size(), sizeof(perf_set_count));
    const std::lock_guard reading(reading_);
    intervals_.write_totals({since_reset, false}, out);

    return explain_count(
        column.name, rows[event],
        {.partial = cpu_failure_
                        ? cpu_failure_->on_cpu(-1)
                        : Error(EAGAIN, PERFATTACH_REASON_GAP,
                                "a CPU came or went; a delta read starts a whole interval"),
         .starved = rows[event].flags & PERF_SET_COUNT_STARVED ? explain_starvation(kernel_) : "",
         .idle = "the meter has not been started"});
}

perfattach_meter_info Meter::info() {
    const Lock updating(fork_guard_, updating_);
    return {.events = static_cast<uint32_t>(columns_.all().size()),
            .cpus = static_cast<uint32_t>(intervals_.cpu_count()),
            .method = uses_bpf() ? PERFATTACH_METER_METHOD_BPF : PERFATTACH_METER_METHOD_EVENTS,
            .running = is_running_,
            .fallback = {.cpu = -1, .event = -1}};
}

void Meter::describe_events(OutArray<perf_set_event> &out) const {
    fork_guard_.require();
    out.require(columns_.all().size());
    for (const Column &column : columns_.all()) {
        perf_set_event event = column.description;
        event.name = column.name.c_str();
        event.unit = column.unit.c_str();
        event.file = column.file.c_str();
        out.append(event);
    }
}

} // namespace perfattach
