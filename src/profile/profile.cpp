// SPDX-License-Identifier: MIT
#include "profile/profile.hpp"

#include <algorithm>

namespace perfattach {

// Only our own files mark a stack as cut or missing, and a comparison has made its choice.
bool Profile::comm_may_be_function(const Stack &stack) const {
    const Task &task = tasks[stack.task];
    return source == PERFATTACH_SOURCE_AUTO && task.pid == 0 && !task.comm.empty() &&
           stack.end == PERFATTACH_STACK_UNSTATED && !is_comparison();
}

uint64_t Profile::first_events_samples(uint64_t count, uint64_t weight) const {
    if (other_events.empty() || !has_weights() || period == 0) {
        return count;
    }
    const uint64_t nearest = (weight + (period / 2)) / period;
    return std::min(count, std::max<uint64_t>(nearest, weight != 0 ? 1 : 0));
}

void Profile::add_up() {
    totals = {};
    other_totals.assign(other_events.size(), 0);
    uint64_t without_stack = 0;
    for (const Stack &stack : stacks) {
        add_values(totals, stack.values);
        add_values(other_totals, stack.other_values);
        without_stack += stack.end == PERFATTACH_STACK_UNSAMPLED ? stack.values[wall_time] : 0;
    }
    unsampled = is_wall() ? without_stack : unsampled;
}

std::vector<uint64_t> Profile::all_values(const Values &values,
                                          std::vector<uint64_t> others) const {
    others.resize(other_events.size());
    others.insert(others.begin(), values.begin(), values.begin() + weight() + 1);
    return others;
}

std::vector<LabelSet::Label> Profile::labels_of(const Stack &stack) const {
    std::vector<LabelSet::Label> labels = label_sets[stack.labels].labels();
    for (const auto &[key, value] : tasks[stack.task].labels) {
        const auto at = std::ranges::lower_bound(labels, key, {}, &LabelSet::Label::first);
        if (at != labels.end() && at->first == key) {
            at->second = value;
        } else {
            labels.emplace(at, key, value);
        }
    }
    return labels;
}

uint64_t Profile::untimed_weight(const Stack &stack) const {
    uint64_t rest = stack.values[weight()];
    for (const TimedWeight &each : stack.times) {
        rest -= std::min(rest, each.weight);
    }
    return rest;
}

// A wait that was first blocked and then runnable is two samples with one time.
std::vector<perfattach_sample> Profile::timeline() const {
    std::vector<perfattach_sample> samples;
    for (uint32_t index = 0; index < stacks.size(); index++) {
        for (const TimedWeight &each : stacks[index].times) {
            samples.push_back({each.time, each.weight, index});
        }
    }
    std::ranges::sort(samples, [&](const perfattach_sample &a, const perfattach_sample &b) {
        return std::tie(a.time_ns, stacks[b.stack].state, a.stack) <
               std::tie(b.time_ns, stacks[a.stack].state, b.stack);
    });
    return samples;
}

} // namespace perfattach
