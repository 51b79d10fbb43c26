// SPDX-License-Identifier: MIT
#include <perfattach/error.h>

#include <array>

const char *perfattach_reason_name(uint32_t reason) {
    static constexpr auto names = std::to_array<const char *>({
        "none",
        "system",
        "invalid_argument",
        "capacity",
        "limit",
        "no_memory",
        "fd_limit",
        "forked",
        "syntax",
        "unknown_event",
        "unsupported",
        "no_pmu",
        "kernel_only",
        "group_too_large",
        "busy",
        "permission",
        "seccomp",
        "old_kernel",
        "not_mounted",
        "sample_rate",
        "bad_cpu",
        "no_target",
        "bad_program",
        "bad_map",
        "never_fires",
        "not_honoured",
        "attached",
        "not_attached",
        "idle",
        "gap",
        "cut_off",
    });
    static_assert(names.size() == PERFATTACH_REASON_CUT_OFF + 1);
    return reason < names.size() ? names[reason] : "unknown";
}
