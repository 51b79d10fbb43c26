// SPDX-License-Identifier: MIT
#include "profile/combine.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

bool names_its_event(const Profile &profile) {
    return profile.has_weights() && profile.event != unnamed_event;
}

std::string measure_of(const Profile &profile) {
    return profile.is_wall()       ? "wall-clock time"
           : profile.has_weights() ? quote(profile.event)
                                   : "samples";
}

} // namespace

// pprof files have '_' for a name's punctuation.
bool is_same_type(const ValueType &a, const ValueType &b) {
    const auto plain = [](char c) {
        return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ? c : '_';
    };
    return a.unit == b.unit && std::ranges::equal(a.name, b.name, {}, plain, plain);
}

CommonMeasure::CommonMeasure(Profiles profiles) : model(profiles.front()) {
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

void CommonMeasure::check(const Profile &profile) {
    if (profile.is_wall() != model->is_wall() ||
        (names_its_event(profile) && !is_same_type(profile.value_types.at(event_weight),
                                                   model->value_types.at(event_weight)))) {
        throw invalid_argument("one profile is of {}, and another of {}", measure_of(*model),
                               measure_of(profile));
    }
    // Only the same period shows that weights with no name are of the same event.
    has_weights &= profile.has_weights() && (names_its_event(profile) || !names_its_event(*model) ||
                                             profile.period == model->period);
}

void CommonMeasure::describe(Profile &profile) const {
    profile.event = has_weights ? model->event : "";
    profile.unit = has_weights ? model->unit : "";
    profile.value_types = has_weights ? model->value_types : value_types_for("", "");
}

void copy_stacks(const Profile &from, ProfileBuilder &to,
                 const std::function<void(const Profile::Stack &, Profile::Stack &)> &convert) {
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
    for (const Profile::Stack &original : from.stacks) {
        Profile::Stack stack = original;
        stack.task = tasks[stack.task];
        stack.labels = label_sets[stack.labels];
        std::ranges::for_each(stack.locations, [&](uint32_t &index) { index = locations[index]; });
        convert(original, stack);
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
    sum.flags |= profile.flags & (PERFATTACH_PROFILE_KERNEL_DROPPED | PERFATTACH_INFO_FLAG_POLLED |
                                  PERFATTACH_INFO_FLAG_UNKNOWN_UNIT);
    for (uint64_t Profile::*account :
         {&Profile::duration_ns, &Profile::lost_buffer, &Profile::lost_memory,
          &Profile::lost_otherwise, &Profile::lost_labels, &Profile::unsampled}) {
        sum.*account += profile.*account;
    }
}

} // namespace perfattach
