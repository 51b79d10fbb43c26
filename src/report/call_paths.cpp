// SPDX-License-Identifier: MIT
#include "report/call_paths.hpp"

#include "profile/compare.hpp"
#include "report/frame_kinds.hpp"
#include "report/wording.hpp"

namespace perfattach {
namespace {

// Each location's frames, the outermost first.
std::vector<std::u32string> frames_by_location(const Profile &profile, CallPaths::Spelling spell,
                                               StringTable &names) {
    std::vector<std::u32string> located;
    located.reserve(profile.locations.size());
    for (const Profile::Location &location : profile.locations) {
        const bool is_of_perf_map = location.kind == FrameKind::jit && location.address != 0 &&
                                    profile.mappings[location.mapping].runtime.empty();
        std::u32string &frames = located.emplace_back();
        for (const std::string &name : frame_names(profile, location)) {
            const PathPart part{PathPart::frame, name, location.kind, is_of_perf_map};
            frames.insert(0, 1, static_cast<char32_t>(names.id(spell(part))));
        }
    }
    return located;
}

bool is_named_task(const Profile::Task &task) {
    return task.pid != 0 || !task.comm.empty();
}

// It is from a folded line whose first name had the suffix of a kind, and so was no thread's.
bool starts_with_a_frame(const Profile &profile, const Profile::Stack &stack) {
    return !is_named_task(profile.tasks[stack.task]) && !stack.is_cut() &&
           !stack.locations.empty() && is_managed(profile.locations[stack.locations.back()].kind);
}

std::string_view thread_name(const Profile::Task &task) {
    return task.comm.empty() ? "[unknown]" : std::string_view(task.comm);
}

} // namespace

CallPaths::CallPaths(const Profile &profile, Spelling spell) {
    const auto frame = [&](PathPart::Role role, std::string_view name) {
        return static_cast<char32_t>(names.id(spell({role, name})));
    };

    const std::vector<std::u32string> located = frames_by_location(profile, spell, names);

    // By state, and again for idle threads.
    std::array<std::unordered_map<std::u32string_view, Path *>, 2 * size_t{state_count}> known_in;
    // Another program's profile may have no threads, and two builds may name theirs differently.
    const bool has_threads =
        !profile.is_comparison() && std::ranges::any_of(profile.tasks, is_named_task);
    std::u32string frames;
    for (const Profile::Stack &stack : profile.stacks) {
        const uint64_t value = stack.values[is_weighted(profile) ? profile.weight() : sample_count];
        const uint64_t before = profile.is_comparison() && !stack.other_values.empty()
                                    ? stack.other_values[weight_before]
                                    : 0;
        // All its samples may be of the other events.
        if (value == 0 && before == 0) {
            continue;
        }
        frames.clear();
        if (has_threads && !starts_with_a_frame(profile, stack)) {
            frames += frame(PathPart::thread, thread_name(profile.tasks[stack.task]));
        }
        // A thread's name is enough of a path.
        if (const std::string_view root = missing_root(stack);
            !root.empty() &&
            (!has_threads || stack.is_cut() || stack.end == PERFATTACH_STACK_UNSAMPLED)) {
            frames += frame(PathPart::cut, root);
        }
        for (size_t i = stack.locations.size(); i-- > 0;) {
            frames += located[stack.locations[i]];
        }
        auto &known = known_in.at(stack.state + (stack.is_idle ? state_count : 0));
        auto found = known.find(frames);
        if (found == known.end()) {
            Path &path = paths.emplace_back(Path{frames, 0, stack.state, stack.is_idle});
            found = known.emplace(path.frames, &path).first;
        }
        found->second->value += value;
        found->second->before += before;
        total_before += before;
        total += value;
    }
}

} // namespace perfattach
