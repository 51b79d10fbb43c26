// SPDX-License-Identifier: MIT
#include "kernel/perf/privileges.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <fmt/format.h>
#include <linux/capability.h>

namespace perfattach {
namespace {

// Debian and Ubuntu add levels from this one up, at which even CAP_PERFMON is not enough.
constexpr long paranoid_admin_only = 3;

// Ubuntu's default level, which the upstream kernel does not document.
constexpr long paranoid_of_ubuntu = 4;

struct Need {
    std::string_view activity;
    long paranoid; // the highest level that allows it with no capability
};

Need need_of(const perf_event_attr &attr, Place place) {
    if (!place.is_task()) {
        return {place.pid == -1 ? "counting the whole system" : "counting a cgroup", 0};
    }
    const bool kernel_stacks =
        (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0 && !attr.exclude_callchain_kernel;
    if (!attr.exclude_kernel || kernel_stacks) {
        return {"counting kernel mode", 1};
    }
    return {"any use of perf events", 2};
}

bool in(uint64_t set, int capability) {
    return (set >> capability & 1) != 0;
}

std::string_view name_of(int capability) {
    return capability == CAP_SYS_ADMIN ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
}

} // namespace

Privileges::Privileges(const Kernel &kernel)
    : paranoid_(read_integer(kernel.proc("sys/kernel/perf_event_paranoid"))) {
    const std::string status = read_text(kernel.proc("thread-self/status")).value_or("");
    const auto capabilities = [&](std::string_view field) {
        return parse_digits(status_field(status, field), 16).value_or(0);
    };
    effective_ = capabilities("CapEff");
    permitted_ = capabilities("CapPrm");
    bounding_ = capabilities("CapBnd");
    filtered_ = status_field(status, "Seccomp") == "2";
    // The initial user namespace maps every id.
    const auto id_map = read_text(kernel.proc("thread-self/uid_map"));
    in_user_namespace_ = id_map && !id_map->ends_with(" 4294967295");
}

std::string Privileges::why_refused(const perf_event_attr &attr, Place place) const {
    const Need need = need_of(attr, place);
    if (!paranoid_ || *paranoid_ <= need.paranoid) {
        return "";
    }
    const int capability = *paranoid_ >= paranoid_admin_only ? CAP_SYS_ADMIN : CAP_PERFMON;
    if (has(capability)) {
        return "";
    }
    const long enough = has(CAP_PERFMON) ? paranoid_admin_only - 1 : need.paranoid;
    const std::string_view origin =
        *paranoid_ == paranoid_of_ubuntu
            ? " (Ubuntu's default: perf events are for administrators only)"
            : "";
    return fmt::format("kernel.perf_event_paranoid is {}{}, which forbids {}; set "
                       "kernel.perf_event_paranoid={} or grant {}{}",
                       *paranoid_, origin, need.activity, enough, name_of(capability),
                       capability_caveat(capability));
}

std::string Privileges::why_no_admin(std::string_view activity) const {
    return has(CAP_SYS_ADMIN) ? ""
                              : fmt::format("{} needs a capability; grant CAP_SYS_ADMIN{}",
                                            activity, capability_caveat(CAP_SYS_ADMIN));
}

std::string Privileges::why_no_perfmon(std::string_view activity) const {
    if (paranoid_ >= paranoid_admin_only) {
        return has(CAP_PERFMON) ? why_refused(dummy_attr(), {}) : why_no_admin(activity);
    }
    return has(CAP_PERFMON) ? ""
                            : fmt::format("{} needs a capability; grant CAP_PERFMON{}", activity,
                                          capability_caveat(CAP_PERFMON));
}

bool Privileges::has(int capability) const {
    return !in_user_namespace_ && (in(effective_, capability) || in(effective_, CAP_SYS_ADMIN));
}

std::string Privileges::capability_caveat(int capability) const {
    if (in_user_namespace_) {
        return " (outside this user namespace: capabilities inside one do not count)";
    }
    if (in(permitted_, capability)) {
        return " (it is permitted, but this thread has not made it effective)";
    }
    // A full bounding set is just the default. Being in a reduced one suggests an intended grant.
    if (in(bounding_, capability) && !in(bounding_, CAP_SYS_MODULE)) {
        return " (it is in the bounding set only: make it ambient, or run as uid 0)";
    }
    return "";
}

} // namespace perfattach
