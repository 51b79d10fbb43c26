// SPDX-License-Identifier: MIT
#include "report/call_paths.hpp"

#include "report/wording.hpp"

namespace perfattach {

CallPaths::CallPaths(const Profile &profile, Spelling spell) {
    const auto frame = [&](PathPart kind, std::string_view name) {
        return static_cast<char32_t>(names.id(spell(kind, name)));
    };

    // Each location's frames, the outermost first.
    std::vector<std::u32string> located;
    located.reserve(profile.locations.size());
    for (const Profile::Location &location : profile.locations) {
        const bool in_kernel = location.kind == FrameKind::kernel;
        std::u32string &frames = located.emplace_back();
        for (const std::string &name : frame_names(profile, location)) {
            frames.insert(0, 1, frame(in_kernel ? PathPart::kernel : PathPart::user, name));
        }
    }

    std::unordered_map<std::u32string_view, Path *> known;
    std::u32string frames;
    for (const Profile::Stack &stack : profile.stacks) {
        const std::string_view comm = profile.tasks[stack.task].comm;
        frames = frame(PathPart::thread, comm.empty() ? "[unknown]" : comm);
        if (stack.is_cut()) {
            frames += frame(PathPart::cut, cut_marker);
        }
        for (size_t i = stack.locations.size(); i-- > 0;) {
            frames += located[stack.locations[i]];
        }
        auto found = known.find(frames);
        if (found == known.end()) {
            Path &path = paths.emplace_back(Path{frames});
            found = known.emplace(path.frames, &path).first;
        }
        const uint64_t value = stack.values[is_weighted(profile) ? event_weight : sample_count];
        found->second->value += value;
        total += value;
    }
}

} // namespace perfattach
