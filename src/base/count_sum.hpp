// SPDX-License-Identifier: MIT
#pragma once

#include "base/arithmetic.hpp"

#include <perfattach/count.h>

#include <algorithm>

namespace perfattach {

inline bool has_value(const perf_set_count &count) {
    return count.state == PERF_SET_STATE_EXACT || count.state == PERF_SET_STATE_SCALED;
}

// Adds one event's count on another CPU or thread. Each has been scaled by its own times.
inline void add_count(perf_set_count &sum, const perf_set_count &count) {
    const auto was_missed = [](const perf_set_count &each) {
        return !has_value(each) &&
               (each.enabled_ns != 0 || each.state != PERF_SET_STATE_NOT_COUNTED);
    };
    const bool lacks_one =
        (has_value(sum) && was_missed(count)) || (has_value(count) && was_missed(sum));
    if (has_value(sum) == has_value(count)) {
        sum.state = std::max(sum.state, count.state);
    } else if (has_value(count)) {
        sum.state = count.state;
    }
    sum.value = saturating_add(sum.value, count.value);
    sum.raw = saturating_add(sum.raw, count.raw);
    sum.enabled_ns = saturating_add(sum.enabled_ns, count.enabled_ns);
    sum.running_ns = saturating_add(sum.running_ns, count.running_ns);
    sum.flags |= count.flags | (lacks_one ? PERF_SET_COUNT_PARTIAL : 0);
}

} // namespace perfattach
