// SPDX-License-Identifier: MIT
#include "profile/merge.hpp"

#include "base/text.hpp"
#include "profile/combine.hpp"

#include <algorithm>

namespace perfattach {
namespace {

size_t position_of(const ValueType &event, const Profile &profile) {
    return std::ranges::find_if(profile.other_events,
                                [&](const ValueType &each) { return is_same_type(each, event); }) -
           profile.other_events.begin();
}

Error left_out(std::string_view what) {
    return {EINVAL, PERFATTACH_REASON_GAP, "{} left out, as some of the profiles lack them", what};
}

// Gives the sum the other events that all profiles have, in the model's order.
void keep_common_events(Profiles profiles, const Profile &model, ProfileBuilder &builder) {
    Profile &sum = builder.profile;
    for (const Profile *profile : profiles) {
        for (const ValueType &event : profile->other_events) {
            const auto has_it = [&](const Profile *each) {
                return each->stacks.empty() ||
                       position_of(event, *each) < each->other_events.size();
            };
            if (!std::ranges::all_of(profiles, has_it)) {
                builder.note(left_out(fmt::format("the values of {} are", quote(event.name))));
            } else if (profile == &model && position_of(event, sum) == sum.other_events.size()) {
                sum.other_events.push_back(event);
            }
        }
    }
}

// The mean, over the first event's samples.
uint64_t mean_period(Profiles profiles) {
    uint64_t weight = 0;
    uint64_t samples = 0;
    for (const Profile *profile : profiles) {
        weight += profile->totals[event_weight];
        samples += profile->first_events_samples(profile->totals[sample_count],
                                                 profile->totals[event_weight]);
    }
    return weight / std::max<uint64_t>(samples, 1);
}

} // namespace

Profile merge_profiles(Profiles profiles) {
    const CommonMeasure measure(profiles);
    ProfileBuilder builder;
    Profile &sum = builder.profile;
    measure.describe(sum);
    if (!measure.has_weights && measure.model->has_weights()) {
        builder.note(left_out(fmt::format("the weights of {} are", quote(measure.model->event))));
    }
    keep_common_events(profiles, *measure.model, builder);
    for (const Profile *const &profile : profiles) {
        add_accounts(sum, *profile, &profile == profiles.data());
        if (measure.has_weights && (!profile->stacks.empty() || profile == measure.model)) {
            sum.flags |= profile->flags;
            sum.flags |= profile->period != measure.model->period ? PERFATTACH_PROFILE_WEIGHTED : 0;
        }
        copy_stacks(*profile, builder, [&](const Profile::Stack &original, Profile::Stack &stack) {
            std::vector<uint64_t> theirs = original.other_values;
            stack.other_values.clear();
            theirs.resize(profile->other_events.size());
            for (const ValueType &event : sum.other_events) {
                stack.other_values.push_back(theirs[position_of(event, *profile)]);
            }
            if (sum.other_events.empty()) {
                stack.values[sample_count] = profile->first_events_samples(
                    stack.values[sample_count], stack.values[event_weight]);
            }
            if (!measure.has_weights) {
                stack.values = {stack.values[sample_count], stack.values[sample_count]};
                stack.times.clear();
            }
        });
    }
    if (sum.title.empty()) {
        sum.title = "several profiles";
    }
    Profile merged = builder.finish();
    const bool periods_differ = std::ranges::any_of(profiles, [&](const Profile *profile) {
        return !profile->stacks.empty() && profile->period != measure.model->period;
    });
    merged.period = !measure.has_weights ? 1
                    : periods_differ     ? std::max<uint64_t>(mean_period(profiles), 1)
                                         : std::max<uint64_t>(measure.model->period, 1);
    return merged;
}

} // namespace perfattach
