// SPDX-License-Identifier: MIT
#include "meter/options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr uint32_t usual_capacity = 2048;

void check_choices(const perfattach_meter_opts &opts) {
    if (opts.method > PERFATTACH_METER_METHOD_EVENTS) {
        throw invalid_argument("unknown method {}", opts.method);
    }
    if (opts.max_age_ns != 0 && opts.max_age_ns < second / 1000) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT,
                    "max_age_ns is {}, but must be at least 1,000,000; for younger values, read "
                    "without PERFATTACH_READ_CACHED",
                    opts.max_age_ns);
    }
    if (opts.root && opts.cgroup_count != 0) {
        throw invalid_argument("both root and cgroups are set; choose one");
    }
    if (opts.max_cgroups != 0 && !opts.root) {
        throw invalid_argument("max_cgroups is set, but only a meter with a root uses it");
    }
    if (!opts.cgroups && opts.cgroup_count != 0) {
        throw invalid_argument("cgroups is NULL, but cgroup_count is {}", opts.cgroup_count);
    }
    if (opts.cgroups && opts.cgroup_count == 0) {
        throw invalid_argument("cgroups is set, but cgroup_count is 0");
    }
    if (std::max<size_t>(opts.max_cgroups, opts.cgroup_count) > PERFATTACH_METER_MAX_CGROUPS) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "a meter can watch at most {} cgroups",
                    PERFATTACH_METER_MAX_CGROUPS);
    }
}

std::vector<Cgroup> find_all(const Kernel &kernel, std::span<const char *const> names) {
    if (names.empty()) {
        return {};
    }
    std::vector<std::string> paths;
    for (const char *name : names) {
        if (!name) {
            throw invalid_argument("cgroups[{}] is NULL", paths.size());
        }
        if (paths.emplace_back(trim(name)).empty()) {
            throw invalid_argument("a cgroup's path is empty; the root's is '/'");
        }
    }
    std::vector<Cgroup> cgroups = find_cgroups(kernel, paths);
    // Cgroup ids increase in order of creation, so ancestors come first.
    std::ranges::sort(cgroups, {}, &Cgroup::id);
    const auto is_same = [](const Cgroup &one, const Cgroup &other) { return one.id == other.id; };
    cgroups.erase(std::unique(cgroups.begin(), cgroups.end(), is_same), cgroups.end());
    return cgroups;
}

} // namespace

MeterOptions MeterOptions::from(const Kernel &kernel, const perfattach_meter_opts &opts) {
    check_choices(opts);
    const bool best_effort = (opts.flags & PERFATTACH_METER_BEST_EFFORT) != 0;
    MeterOptions options{
        .set = SetOptions::from(
            {.flags = best_effort ? uint32_t{PERF_SET_BEST_EFFORT} : 0, .cpus = opts.cpus}),
        .cgroups = find_all(kernel, opts.root ? std::span(&opts.root, 1)
                                              : std::span(opts.cgroups, opts.cgroup_count)),
        .follows_tree = opts.root != nullptr,
        .max_age_ns = opts.max_age_ns != 0 ? opts.max_age_ns : second,
        .method = static_cast<perfattach_meter_method>(opts.method),
    };
    const uint32_t for_a_tree = opts.max_cgroups != 0 ? opts.max_cgroups : usual_capacity;
    options.capacity = options.follows_tree ? for_a_tree : options.cgroups.size();
    return options;
}

} // namespace perfattach
