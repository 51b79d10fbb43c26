// SPDX-License-Identifier: MIT
#include "base/shortfall.hpp"

#include "base/text.hpp"

namespace perfattach {

std::optional<Error> shortfall_of(const perf_set_count &row, const KnownCauses &known) {
    const auto because = [](int code, perfattach_reason reason, std::string_view specific,
                            std::string_view general) {
        return Error(code, reason, "{}", specific.empty() ? general : specific);
    };
    const bool is_mixed = (row.flags & PERF_SET_COUNT_MIXED) != 0;
    const bool is_counted = row.state != PERF_SET_STATE_NOT_COUNTED;
    if (row.flags & PERF_SET_COUNT_CUT_OFF) {
        return Error(EPERM, PERFATTACH_REASON_CUT_OFF,
                     "the kernel stopped counting a task when it ran a setuid, setgid or "
                     "unreadable program; count its cgroup");
    }
    if (row.flags & PERF_SET_COUNT_STARVED) {
        return because(EBUSY, PERFATTACH_REASON_BUSY, known.starved,
                       "other events held the hardware counters; count fewer events at once, or "
                       "for longer");
    }
    if (is_mixed && known.mixed) {
        return known.mixed;
    }
    if (row.flags & PERF_SET_COUNT_PARTIAL) {
        return known.partial.value_or(
            Error(EAGAIN, PERFATTACH_REASON_GAP, "some of what ran was not being counted"));
    }
    if (!is_counted) {
        return because(EAGAIN, PERFATTACH_REASON_IDLE, known.idle,
                       row.cpu < 0 ? "the target did not run"
                                   : "the target did not run on this CPU");
    }
    if (is_mixed) {
        return Error(
            EAGAIN, PERFATTACH_REASON_GAP,
            "the kernel did not trace a context switch, so one time slice may be charged to the "
            "wrong cgroup");
    }
    return std::nullopt;
}

std::optional<Error> explain_count(std::string_view name, const perf_set_count &row,
                                   const KnownCauses &known) {
    const std::optional<Error> why = shortfall_of(row, known);
    if (!why) {
        return std::nullopt;
    }
    const char *extent = row.flags & PERF_SET_COUNT_MIXED          ? "mixed"
                         : row.state == PERF_SET_STATE_NOT_COUNTED ? "no"
                                                                   : "incomplete";
    return why->within(fmt::format("{} count of {}", extent, quote(name))).on_event(row.event);
}

} // namespace perfattach
