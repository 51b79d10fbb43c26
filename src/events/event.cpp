// SPDX-License-Identifier: MIT
#include "events/event.hpp"

namespace perfattach {

bool Event::is_generic(uint32_t type, uint64_t config) const {
    if (encodings.empty()) {
        return false;
    }
    const perf_event_attr &attr = encodings.front().attr;
    return attr.type == type && (attr.config & PERF_HW_EVENT_MASK) == config;
}

bool Event::is_clock() const {
    return is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

bool Event::is_user_only() const {
    return !encodings.empty() && encodings.front().attr.exclude_kernel &&
           !encodings.front().attr.exclude_user;
}

bool Event::happens_only_in_kernel() const {
    // Syscall tracepoints carry the user's registers. One given by id alone may be such a one.
    if (source == Source::tracepoint) {
        return !subject.empty() && !subject.starts_with("syscalls:");
    }
    return source == Source::kprobe ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS) ||
           is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES);
}

perf_event_attr Event::attr_for(const Encoding &encoding) const {
    perf_event_attr attr = encoding.attr;
    if (is_probe()) {
        attr.config1 = subject.empty() ? 0 : reinterpret_cast<uintptr_t>(subject.c_str());
    }
    return attr;
}

} // namespace perfattach
