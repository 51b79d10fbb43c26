// SPDX-License-Identifier: MIT
#include "profile/combine.hpp"

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "profile/builder.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace perfattach {
namespace {

using Profiles = std::span<const Profile *const>;

// pprof files have '_' for a name's punctuation.
bool is_same_type(const ValueType &a, const ValueType &b) {
    const auto plain = [](char c) {
        return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ? c : '_';
    };
    return a.unit == b.unit && std::ranges::equal(a.name, b.name, {}, plain, plain);
}

bool names_its_event(const Profile &profile) {
    return profile.has_weights() && profile.event != unnamed_event;
}

std::string measure_of(const Profile &profile) {
    return profile.is_wall()       ? "wall-clock time"
           : profile.has_weights() ? quote(profile.event)
                                   : "samples";
}

// What some profiles can be added up in. One with no stacks agrees with any.
struct CommonMeasure {
    explicit CommonMeasure(Profiles profiles) : model(profiles.front()) {
        const auto merit = [](const Profile *profile) {
            return (profile->stacks.empty() ? 0 : 2) + (names_its_event(*profile) ? 1 : 0);
        };
        for (const Profile *profile : profiles) {
            if (profile->is_comparison()) {
                throw invalid_argument("a comparison cannot be merged or compared again");
            }
            model = merit(profile) > merit(model) ? profile : model;
        }
        bool has_counts = true;
        for (const Profile *profile : profiles) {
            if (!profile->stacks.empty()) {
                check(*profile);
                has_counts &= profile->has_counts();
            }
        }
        if (!has_weights && !has_counts) {
            throw invalid_argument("one profile has only numbers of samples, and another has none");
        }
    }

    void check(const Profile &profile) {
        if (profile.is_wall() != model->is_wall() ||
            (names_its_event(profile) && !is_same_type(profile.value_types.at(event_weight),
                                                       model->value_types.at(event_weight)))) {
            throw invalid_argument("one profile is of {}, and another of {}", measure_of(*model),
                                   measure_of(profile));
        }
        // Only the same period shows that weights with no name are of the same event.
        has_weights &=
            profile.has_weights() && (names_its_event(profile) || !names_its_event(*model) ||
                                      profile.period == model->period);
    }

    void describe(Profile &profile) const {
        profile.event = has_weights ? model->event : "";
        profile.unit = has_weights ? model->unit : "";
        profile.value_types = has_weights ? model->value_types : value_types_for("", "");
    }

    const Profile *model;
    bool has_weights = true;
};

// Copies a profile's stacks to the builder. `convert` sets each one's values, and one that is left
// with none is dropped.
void copy_stacks(const Profile &from, ProfileBuilder &to,
                 const std::function<void(Profile::Stack &)> &convert) {
    std::vector<uint32_t> mappings;
    std::vector<uint32_t> locations;
    std::vector<uint32_t> label_sets;
    std::vector<uint32_t> tasks;
    mappings.reserve(from.mappings.size());
    label_sets.reserve(from.label_sets.size());
    for (const Profile::Mapping &mapping : from.mappings) {
        mappings.push_back(to.mapping(mapping));
    }
    for (Profile::Location location : from.locations) {
        location.mapping = mappings[location.mapping];
        for (Profile::Line &line : location.lines) {
            line.function = to.text(line.function.view());
            line.source_file = to.text(line.source_file.view());
        }
        locations.push_back(to.location(std::move(location)));
    }
    for (const LabelSet &set : from.label_sets) {
        label_sets.push_back(to.labels(set.labels()));
    }
    for (Profile::Task task : from.tasks) {
        task.resource = label_sets[task.resource];
        tasks.push_back(to.task(std::move(task)));
    }
    for (Profile::Stack stack : from.stacks) {
        stack.task = tasks[stack.task];
        stack.labels = label_sets[stack.labels];
        std::ranges::for_each(stack.locations, [&](uint32_t &index) { index = locations[index]; });
        convert(stack);
        const auto is_some = [](uint64_t value) { return value != 0; };
        if (std::ranges::any_of(stack.values, is_some) ||
            std::ranges::any_of(stack.other_values, is_some)) {
            to.add(std::move(stack));
        }
    }
    std::ranges::for_each(from.notes, [&](const Error &note) { to.note(note); });
}

void add_accounts(Profile &sum, const Profile &profile, bool is_first) {
    const auto keep_if_same = [&](auto &ours, const auto &theirs) {
        ours = is_first || ours == theirs ? theirs : std::remove_cvref_t<decltype(ours)>();
    };
    keep_if_same(sum.title, profile.title);
    keep_if_same(sum.source, profile.source);
    keep_if_same(sum.stack_bytes, profile.stack_bytes);
    sum.resource = is_first ? profile.resource : sum.resource;
    if (sum.time_ns == 0 || (profile.time_ns != 0 && profile.time_ns < sum.time_ns)) {
        sum.time_ns = profile.time_ns;
    }
    sum.end_ns = std::max(sum.end_ns, profile.end_ns);
    sum.flags |= profile.flags & (PERFATTACH_PROFILE_KERNEL_DROPPED | PERFATTACH_INFO_FLAG_POLLED);
    for (uint64_t Profile::*account :
         {&Profile::duration_ns, &Profile::lost_buffer, &Profile::lost_memory,
          &Profile::lost_otherwise, &Profile::lost_labels, &Profile::unsampled}) {
        sum.*account += profile.*account;
    }
}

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

// The names that start folded stacks are kept as functions unless they look like threads: the
// other profile has real threads, or has other names throughout.
bool roots_are_functions(const Profile &before, const Profile &after) {
    std::array<std::set<std::string_view>, 2> roots;
    for (const Profile *profile : {&before, &after}) {
        for (const Profile::Task &task : profile->tasks) {
            if (task.pid != 0) {
                return false;
            }
            if (profile->may_be_function(task)) {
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
        copy_stacks(*profile, builder, [&](Profile::Stack &stack) {
            std::vector<uint64_t> theirs = std::exchange(stack.other_values, {});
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
    both.flags |= PERFATTACH_INFO_FLAG_COMPARISON;
    both.flags |= measure.has_weights ? uint32_t{PERFATTACH_PROFILE_WEIGHTED} : 0;
    both.other_events = {{"samples_before", ""},
                         {(both.has_weights() ? both.event : "weight") + "_before", both.unit}};
    const bool keeps_roots = roots_are_functions(before, after);
    for (const bool is_before : {false, true}) {
        const Profile &profile = is_before ? before : after;
        copy_stacks(profile, builder, [&](Profile::Stack &stack) {
            const uint64_t count = effective_samples(profile, stack);
            const uint64_t weight = measure.has_weights ? stack.values[profile.weight()] : count;
            if (const Profile::Task &task = both.tasks[stack.task];
                profile.may_be_function(task) && stack.end == PERFATTACH_STACK_UNSTATED &&
                (keeps_roots || stack.locations.empty())) {
                stack.locations.push_back(builder.frame(task.comm, false));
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
