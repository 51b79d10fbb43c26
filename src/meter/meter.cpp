// SPDX-License-Identifier: MIT
#include "meter/meter.hpp"

#include "base/text.hpp"
#include "kernel/refusal.hpp"
#include "meter/census.hpp"

namespace perfattach {
namespace {

constexpr uint64_t cpu_look_interval = second / 4;

uint64_t tending_period(const MeterOptions &options) {
    return std::min(options.max_age_ns / 2, cpu_look_interval);
}

Query query_of(uint32_t flags) {
    return {(flags & PERFATTACH_READ_DELTA) != 0 ? since_delta : since_reset,
            (flags & PERFATTACH_READ_PER_CPU) != 0};
}

} // namespace

Meter::Meter(std::vector<EventGroup> events, MeterOptions options)
    : options_(std::move(options)), columns_(Kernel::real(), std::move(events), options_.set),
      charger_(open_charger()), accounts_(columns_, charger_->ledger()),
      roster_(charger_->ledger(), accounts_, options_.cgroups) {
    place_named(*charger_, options_.cgroups);
    catch_up(Census::if_needed);
    if (cpu_failure_) {
        throw Error(*cpu_failure_);
    }
    thread_.emplace("perfattach-mtr", std::chrono::nanoseconds(tending_period(options_)),
                    [this] { tend(); });
}

std::unique_ptr<Charger> Meter::open_charger() {
    if (options_.method != PERFATTACH_METER_METHOD_EVENTS) {
        try {
            return open_bpf_charger(columns_, options_);
        } catch (const Error &error) {
            // Ordinary events would need more of these still.
            if (options_.method == PERFATTACH_METER_METHOD_BPF || error.is_shortage()) {
                throw error.on_event(-1);
            }
            why_not_bpf_ = error.on_event(-1);
        }
    }
    return open_event_charger(columns_, options_);
}

void Meter::start() {
    const Work upkeep(ownership_, upkeep_);
    if (is_running_) {
        return;
    }
    // A CPU that came or went while nothing counted is no gap. Nor, at first, is a cgroup late.
    catch_up(Census::if_needed);
    charger_->start();
    follow_cpus();
    is_running_ = has_started_ = true;
    follow_cpus();
}

void Meter::stop() {
    const Work upkeep(ownership_, upkeep_);
    if (!is_running_) {
        return;
    }
    follow_cpus();
    charger_->stop();
    is_running_ = false;
    catch_up(Census::if_cheap);
}

uint64_t Meter::time_of_counts(uint32_t flags, Census census) {
    ownership_.require();
    if ((flags & PERFATTACH_READ_CACHED) != 0) {
        const uint64_t flushed_at = flushed_at_;
        if (monotonic_now() - flushed_at <= options_.max_age_ns) [[likely]] {
            return flushed_at;
        }
    }
    const NoCancellation no_cancellation;
    const Work upkeep(ownership_, upkeep_);
    catch_up(census);
    return flushed_at_;
}

uint64_t Meter::read_totals(uint32_t flags, OutArray<perf_set_count> &out) {
    const uint64_t time = time_of_counts(flags, Census::if_cheap);
    const Query query = query_of(flags);
    const std::lock_guard reading(reading_);
    out.require(accounts_.rows_per_slot(query));
    accounts_.write(METER_TOTALS, query, 0, out);
    return time;
}

size_t Meter::read_cgroups(uint32_t flags, Snapshot &snapshot) {
    const uint64_t time = time_of_counts(flags, Census::if_needed);
    // Ordinary events say nothing of the cgroups that have none.
    const uint32_t overflow_flags = uses_bpf() ? 0 : PERF_SET_COUNT_PARTIAL;
    size_t cgroups = 0;
    {
        const std::lock_guard filling(snapshot.mutex);
        const Work reading(ownership_, reading_);
        roster_.read(query_of(flags), overflow_flags, snapshot);
        snapshot.info.time_ns = time;
        cgroups = snapshot.info.cgroups;
    }
    // The counts have been delivered, so the call must not fail now.
    if_readable([&] {
        if ((flags & PERFATTACH_READ_CACHED) == 0) {
            const Work upkeep(ownership_, upkeep_);
            release_delivered();
        }
        return true;
    });
    return cgroups;
}

// A failure here leaves the counts old, so the next read is a fresh one and meets it again.
void Meter::tend() noexcept {
    try {
        const Work upkeep(ownership_, upkeep_);
        const uint64_t age_at_next_turn = monotonic_now() - flushed_at_ + tending_period(options_);
        if (age_at_next_turn >= options_.max_age_ns / 4 * 3) {
            catch_up(Census::if_cheap);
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

void Meter::catch_up(Census census) {
    if (monotonic_now() >= next_look_at_cpus_) {
        follow_cpus();
    }
    release_delivered();
    take_census(census);
    {
        const std::lock_guard reading(reading_);
        roster_.take_in_changes();
    }
    const uint64_t began = monotonic_now();
    charger_->flush();
    const bool overflow_ran = std::atomic_ref(charger_->ledger().state->overflowed).exchange(0);
    const std::lock_guard reading(reading_);
    roster_.confirm_removals();
    roster_.note_overflow(roster_.overflowed(), overflow_ran);
    needs_census_ |= overflow_ran && roster_.overflowed() == 0;
    flushed_at_ = began;
}

// A failure to follow is no reason to withhold the counts: they are marked, and it is retried.
void Meter::follow_cpus() {
    next_look_at_cpus_ = monotonic_now() + cpu_look_interval;
    try {
        const std::vector<perf_set_cpu> cpus = charger_->follow_cpus();
        const char *shortfall = is_running_ ? charger_->shortfall() : nullptr;
        const std::lock_guard reading(reading_);
        accounts_.note_cpus(cpus, options_.set.cpus.has_value(), is_running_);
        cpu_failure_.reset();
        if (shortfall) {
            accounts_.lose_sight_of_cpus();
            cpu_failure_ = Error(EAGAIN, PERFATTACH_REASON_GAP, "{}", shortfall);
        }
    } catch (const Error &error) {
        cpu_failure_ = error.on_event(-1);
        if (is_running_) {
            const std::lock_guard reading(reading_);
            accounts_.lose_sight_of_cpus();
        }
    }
}

void Meter::take_census(Census census) {
    constexpr uint64_t rest_per_work = 20;
    const uint64_t began = monotonic_now();
    if (census == Census::if_cheap && began < next_census_) {
        return;
    }
    needs_census_ |= charger_->look_for_changes();
    if (needs_census_ && options_.follows_tree) {
        const size_t unplaced =
            place_descendants(*charger_, options_.cgroups.front(), has_started_);
        const std::lock_guard reading(reading_);
        roster_.note_overflow(unplaced, false);
    }
    needs_census_ = false;
    next_census_ = began + (monotonic_now() - began) * rest_per_work;
}

void Meter::release_delivered() {
    for (;;) {
        std::unique_lock reading(reading_);
        const std::optional<Slot> slot = roster_.take_delivered();
        if (!slot) {
            return;
        }
        needs_census_ |= roster_.overflowed() > 0;
        reading.unlock();
        charger_->release(*slot);
    }
}

std::optional<Error> Meter::explain(size_t event) {
    const Work upkeep(ownership_, upkeep_);
    if (event >= columns_.all().size()) {
        throw invalid_argument("there is no event {}; the meter has {}, numbered from 0", event,
                               columns_.all().size());
    }
    const Column &column = columns_.all()[event];
    if (column.unsupported) {
        return column.unsupported;
    }
    catch_up(Census::if_cheap);
    std::array<perf_set_count, PERFATTACH_METER_MAX_EVENTS> rows{};
    OutArray out(rows.data(), rows.size(), sizeof(perf_set_count));
    const std::lock_guard reading(reading_);
    accounts_.write(METER_TOTALS, {since_reset, false}, 0, out);

    const bool counted = rows[event].state != PERF_SET_STATE_NOT_COUNTED;
    const auto because = [&](int code, perfattach_reason reason, std::string_view why) {
        return Error(code, reason, "{} count of {}: {}", counted ? "incomplete" : "no",
                     quote(column.name), why)
            .on_event(event);
    };
    if (rows[event].flags & PERF_SET_COUNT_STARVED) {
        return because(EBUSY, PERFATTACH_REASON_BUSY, explain_starvation(Kernel::real()));
    }
    if (rows[event].flags & PERF_SET_COUNT_PARTIAL) {
        return cpu_failure_
                   ? because(cpu_failure_->code(), cpu_failure_->reason(), cpu_failure_->what())
                   : because(EAGAIN, PERFATTACH_REASON_GAP,
                             "a CPU came or went; a delta read starts a whole interval");
    }
    if (!counted) {
        return because(EAGAIN, PERFATTACH_REASON_IDLE, "the meter has not been started");
    }
    return std::nullopt;
}

perfattach_meter_info Meter::info() {
    const Work upkeep(ownership_, upkeep_);
    return {.events = static_cast<uint32_t>(columns_.all().size()),
            .cpus = static_cast<uint32_t>(accounts_.cpu_count()),
            .method = uses_bpf() ? PERFATTACH_METER_METHOD_BPF : PERFATTACH_METER_METHOD_EVENTS,
            .running = is_running_,
            .fallback = {.cpu = -1, .event = -1}};
}

void Meter::describe_events(OutArray<perf_set_event> &out) const {
    ownership_.require();
    out.require(columns_.all().size());
    for (const Column &column : columns_.all()) {
        perf_set_event event = column.description;
        event.name = column.name.c_str();
        event.unit = column.unit.c_str();
        out.append(event);
    }
}

} // namespace perfattach
