// SPDX-License-Identifier: MIT
#include "profile/compare.hpp"

#include "base/arithmetic.hpp"
#include "profile/combine.hpp"

#include <algorithm>
#include <set>

namespace perfattach {
namespace {

// The names that start folded stacks are kept as functions unless they look like threads: the
// other profile has real threads, or has other names throughout.
bool roots_are_functions(const Profile &before, const Profile &after) {
    std::array<std::set<std::string_view>, 2> roots;
    for (const Profile *profile : {&before, &after}) {
        for (const Profile::Stack &stack : profile->stacks) {
            const Profile::Task &task = profile->tasks[stack.task];
            if (task.pid != 0) {
                return false;
            }
            if (profile->comm_may_be_function(stack)) {
                roots.at(profile == &before ? 0 : 1).insert(task.comm);
            }
        }
    }
    return roots[0].empty() || roots[1].empty() ||
           std::ranges::any_of(roots[0], [&](auto name) { return roots[1].contains(name); });
}

// The period of waits is not stored. It is at most a second, and all threads together get at least
// twice the profiler's rate.
uint64_t longest_wait_period(const Profile &profile) {
    constexpr uint64_t second = 1'000'000'000;
    const uint64_t threads = profile.duration_ns != 0
                                 ? profile.totals[wall_time] / profile.duration_ns
                                 : profile.tasks.size();
    return std::clamp<uint64_t>(multiply_divide(profile.period, std::max<uint64_t>(threads, 2), 2),
                                1, second);
}

// How many equal samples would estimate a stack's weight as well as its own do.
uint64_t effective_samples(const Profile &profile, const Profile::Stack &stack) {
    const uint64_t count = stack.values[sample_count];
    // A wait that is longer than the period of waits is measured, not sampled.
    if (profile.is_wall() && profile.has_counts() && stack.state != state_running) {
        return std::max(count, stack.values[wall_time] / longest_wait_period(profile));
    }
    return profile.first_events_samples(count, stack.values[event_weight]);
}

} // namespace

Profile compare_profiles(const Profile &before, const Profile &after) {
    const CommonMeasure measure(std::array{&after, &before});
    ProfileBuilder builder;
    Profile &both = builder.profile;
    measure.describe(both);
    add_accounts(both, after, true);
    if (measure.model->is_wall()) {
        both.event = "wall";
        both.value_types = {both.value_types.front(), both.value_types.back()};
    }
    both.title = fmt::format("{} \u2192 {}", before.title, after.title);
    both.period = measure.has_weights ? after.period : 1;
    both.flags |=
        PERFATTACH_INFO_FLAG_COMPARISON | (before.flags & PERFATTACH_INFO_FLAG_UNKNOWN_UNIT);
    both.flags |= measure.has_weights ? uint32_t{PERFATTACH_PROFILE_WEIGHTED} : 0;
    both.other_events = {{"samples_before", ""},
                         {(both.has_weights() ? both.event : "weight") + "_before", both.unit}};
    const bool keeps_roots = roots_are_functions(before, after);
    for (const bool is_before : {false, true}) {
        const Profile &profile = is_before ? before : after;
        copy_stacks(profile, builder, [&](const Profile::Stack &original, Profile::Stack &stack) {
            const uint64_t count = effective_samples(profile, stack);
            const uint64_t weight = measure.has_weights ? stack.values[profile.weight()] : count;
            if (profile.comm_may_be_function(original) &&
                (keeps_roots || stack.locations.empty())) {
                stack.locations.push_back(
                    builder.frame(both.tasks[stack.task].comm, FrameKind::native));
            }
            stack.values = is_before ? Values{} : Values{count, weight};
            stack.other_values = is_before ? std::vector{count, weight} : std::vector<uint64_t>();
            stack.state = state_running;
            stack.is_idle = false;
            stack.times.clear();
        });
    }
    return builder.finish();
}

} // namespace perfattach
