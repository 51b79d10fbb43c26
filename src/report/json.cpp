// SPDX-License-Identifier: MIT
#include "report/frame_kinds.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

namespace perfattach {
namespace {

// The elements of each stack's timeline.
std::vector<std::string> timelines_of(const Profile &profile) {
    std::vector<std::string> lists(profile.stacks.size());
    for (const perfattach_sample &sample : profile.timeline()) {
        append_element(lists[sample.stack], fmt::format(R"({{"timeNs":{},"weight":{}}})",
                                                        sample.time_ns, sample.weight));
    }
    return lists;
}

std::string members_of(const Profile &profile, const Profile::Stack &stack) {
    const Profile::Task &task = profile.tasks[stack.task];
    std::string labels;
    for (const auto &[key, value] : profile.labels_of(stack)) {
        append_element(labels, json_string(key) + ':' + json_string(value));
    }
    return fmt::format(R"("comm":{},"pid":{},"tid":{},"executable":{},"mountNamespace":{},)"
                       R"("cgroup":{},"cgroupId":{},"containerId":{},"labels":{{{}}})",
                       json_string(task.comm), task.pid, task.tid, json_string(task.executable),
                       task.mount_namespace, json_string(task.cgroup), task.cgroup_id,
                       json_string(task.container_id), labels);
}

// By the events' names. It is empty if the profile has only counts.
std::string values_of(const Profile &profile, const Profile::Stack &stack) {
    std::string members;
    const auto add = [&](std::string_view name, uint64_t value) {
        append_element(members, fmt::format("{}:{}", json_string(name), value));
    };
    if (profile.has_weights()) {
        add(profile.event, stack.values[event_weight]);
    }
    if (profile.is_wall()) {
        add("wall", stack.values[wall_time]);
    }
    for (size_t i = 0; i < profile.other_events.size(); i++) {
        add(profile.other_events[i].name,
            i < stack.other_values.size() ? stack.other_values[i] : 0);
    }
    return members;
}

// The elements that some frames add to a stack's arrays.
struct JsonFrames {
    void append(const JsonFrames &more) {
        append_element(names, more.names);
        append_element(kinds, more.kinds);
        append_element(runtimes, more.runtimes);
    }

    std::string names;
    std::string kinds;
    std::string runtimes;
};

std::vector<JsonFrames> json_frames_by_location(const Profile &profile) {
    std::vector<JsonFrames> located(profile.locations.size());
    for (size_t i = 0; i < located.size(); i++) {
        const Profile::Location &location = profile.locations[i];
        for (const std::string &name : frame_names(profile, location)) {
            located[i].append({json_string(name), json_string(kind_name(location.kind)),
                               json_string(profile.mappings[location.mapping].runtime)});
        }
    }
    return located;
}

} // namespace

void write_json(const Profile &profile, Output &out) {
    const std::vector<JsonFrames> located = json_frames_by_location(profile);
    const std::vector<std::string> timelines = timelines_of(profile);

    out.write("[");
    for (size_t i = profile.stacks.size(); i-- > 0;) {
        const Profile::Stack &stack = profile.stacks[i];
        JsonFrames user;
        JsonFrames kernel;
        for (const uint32_t location : stack.locations) {
            const bool in_kernel = profile.locations[location].kind == FrameKind::kernel;
            (in_kernel ? kernel : user).append(located[location]);
        }
        const std::string wall = profile.is_wall()
                                     ? fmt::format(R"(,"state":"{}","idleThread":{})",
                                                   state_names.at(stack.state), stack.is_idle)
                                     : "";
        // The counts alone do not show it, where they are also of waits or of other events.
        const std::string period =
            profile.has_counts() && (profile.is_wall() || !profile.other_events.empty())
                ? fmt::format(R"(,"period":{})", profile.period)
                : "";
        out.print(
            "\n{{{},"
            R"("userStack":[{}],"kernelStack":[{}],"count":{},"weight":{},"values":{{{}}},)"
            R"("userKinds":[{}],"userRuntimes":[{}],"stackEnd":"{}","truncated":{}{}{}{}}}{})",
            members_of(profile, stack), user.names, kernel.names, stack.values[sample_count],
            stack.values[profile.weight()], values_of(profile, stack), user.kinds, user.runtimes,
            end_name(stack.end), stack.is_cut(), period, wall,
            profile.has_timeline() ? R"(,"timeline":[)" + timelines[i] + "]" : "",
            i > 0 ? "," : "\n");
    }
    out.write("]\n");
}

} // namespace perfattach
