// SPDX-License-Identifier: MIT
// The schema is speedscope's file-format-spec.ts. Each thread is one of its "sampled" profiles.
#include "report/frame_kinds.hpp"
#include "report/report.hpp"
#include "report/string_table.hpp"
#include "report/wording.hpp"

#include <algorithm>
#include <utility>

namespace perfattach {
namespace {

struct Lane {
    uint32_t task = 0;
    uint64_t weight = 0;
    std::vector<perfattach_sample> timed; // in time order
    std::vector<uint32_t> stacks;
};

// One for each thread, the busiest first.
std::multimap<uint64_t, Lane, std::greater<>> lanes_of(const Profile &profile) {
    std::map<std::pair<int32_t, int32_t>, Lane> by_thread;
    const auto lane_of = [&](uint32_t stack) -> Lane & {
        const uint32_t index = profile.stacks[stack].task;
        const Profile::Task &task = profile.tasks[index];
        return by_thread.try_emplace({task.pid, task.tid}, Lane{index}).first->second;
    };
    for (uint32_t index = 0; index < profile.stacks.size(); index++) {
        Lane &lane = lane_of(index);
        lane.stacks.push_back(index);
        lane.weight += profile.stacks[index].values[event_weight];
    }
    for (const perfattach_sample &sample : profile.timeline()) {
        lane_of(sample.stack).timed.push_back(sample);
    }
    std::multimap<uint64_t, Lane, std::greater<>> lanes;
    for (auto &[thread, lane] : by_thread) {
        const uint64_t weight = lane.weight;
        lanes.emplace(weight, std::move(lane));
    }
    return lanes;
}

// A sample ends at its time, and is as long as its weight. Where samples would overlap, the earlier
// ones move back, but not beyond the start. Returns where each begins.
std::vector<uint64_t> starts_of(const Lane &lane, uint64_t start_of_profile) {
    std::vector<uint64_t> starts(lane.timed.size());
    uint64_t limit = UINT64_MAX;
    for (size_t i = starts.size(); i-- > 0;) {
        const uint64_t end = std::min(lane.timed[i].time_ns - start_of_profile, limit);
        limit = starts[i] = end - std::min(end, lane.timed[i].weight);
    }
    return starts;
}

class SpeedscopeWriter {
public:
    SpeedscopeWriter(const Profile &profile, Output &out)
        : profile_(profile), out_(out), is_of_time_(profile.unit == "ns") {}

    void write() {
        out_.print(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json",)"
                   R"("exporter":"libperfattach","name":{},"profiles":[)",
                   json_string(headline(profile_)));
        const char *separator = "\n";
        for (const auto &[weight, lane] : lanes_of(profile_)) {
            out_.write(std::exchange(separator, ",\n"));
            write_lane(lane);
        }
        out_.write("],\n\"shared\":{\"frames\":[");
        for (const std::string &frame : frames_.strings()) {
            out_.print("{}\n{{{}}}", &frame == &frames_.strings().front() ? "" : ",", frame);
        }
        out_.write("]}}\n");
    }

private:
    void add_frame(std::string &list, std::string_view name, std::string_view file = "") {
        const std::string members = "\"name\":" + json_string(name) +
                                    (file.empty() ? "" : ",\"file\":" + json_string(file));
        append_element(list, std::to_string(frames_.id(members)));
    }

    // The viewer shows only a frame's name and file. Managed code has no binary, and many of its
    // functions differ only in their source files.
    std::string file_of(const Profile::Location &location, size_t line) const {
        const Profile::Mapping &mapping = profile_.mappings[location.mapping];
        const bool has_source = is_managed(location.kind) && line < location.lines.size() &&
                                !location.lines[line].source_file.empty();
        return tagged_file(mapping,
                           has_source ? location.lines[line].source_file.view() : mapping.file);
    }

    // The root first. Labels are frames below the root, except ids, which would split every call.
    std::string frames_of(const Profile::Stack &stack, std::string list) {
        for (const auto &[key, value] : profile_.label_sets[stack.labels].labels()) {
            if (key != trace_label && key != span_label) {
                add_frame(list, fmt::format("[{}={}]", key, value));
            }
        }
        if (const std::string_view root = missing_root(stack); !root.empty()) {
            add_frame(list, root);
        }
        for (size_t i = stack.locations.size(); i-- > 0;) {
            const Profile::Location &location = profile_.locations[stack.locations[i]];
            const std::vector<std::string> names = frame_names(profile_, location);
            for (size_t inner = names.size(); inner-- > 0;) {
                add_frame(list, names[inner], file_of(location, inner));
            }
        }
        if (stack.state != state_running) {
            add_frame(list, fmt::format("[{}]", state_names.at(stack.state)));
        }
        return list;
    }

    void write_lane(const Lane &lane) {
        const Profile::Task &task = profile_.tasks[lane.task];
        const std::string name =
            task.tid != 0 ? fmt::format("{} (pid {}, tid {})", task.comm, task.pid, task.tid)
                          : fmt::format("{} (pid {})", task.comm, task.pid);
        out_.print(R"({{"type":"sampled","name":{},"unit":"{}","samples":[)", json_string(name),
                   is_of_time_ ? "nanoseconds" : "none");
        std::string weights;
        uint64_t end = 0;
        const auto add = [&](std::string_view frames, uint64_t weight) {
            if (weight != 0) {
                out_.print("{}[{}]", weights.empty() ? "" : ",", frames);
                append_element(weights, std::to_string(weight));
                end += weight;
            }
        };
        const std::vector<uint64_t> starts = starts_of(lane, profile_.time_ns);
        std::map<uint32_t, std::string> frames_by_stack;
        for (size_t i = 0; i < starts.size(); i++) {
            // A gap that sampling explains would only break up the frames. The error does not grow,
            // as each gap is measured from the true time.
            const uint64_t gap = starts[i] - std::min(starts[i], end);
            add("", is_of_time_ && gap > (profile_.is_wall() ? 8 : 2) * profile_.period ? gap : 0);
            std::string &frames = frames_by_stack[lane.timed[i].stack];
            frames = frames.empty() ? frames_of(profile_.stacks[lane.timed[i].stack], "") : frames;
            add(frames, lane.timed[i].weight);
        }
        for (const uint32_t index : lane.stacks) {
            const Profile::Stack &stack = profile_.stacks[index];
            if (const uint64_t weight = profile_.untimed_weight(stack); weight != 0) {
                std::string root;
                add_frame(root, "[time unknown]");
                add(frames_of(stack, root), weight);
            }
        }
        const bool has_time_axis = is_of_time_ && profile_.has_timeline();
        const uint64_t span = has_time_axis ? profile_.end_ns - profile_.time_ns : 0;
        add("", span - std::min(span, end));
        out_.print(R"(],"weights":[{}],"startValue":0,"endValue":{}}})", weights, end);
    }

    const Profile &profile_;
    Output &out_;
    const bool is_of_time_;
    StringTable frames_; // each one's members
};

} // namespace

void write_speedscope(const Profile &profile, Output &out) {
    SpeedscopeWriter(profile, out).write();
}

} // namespace perfattach
