// SPDX-License-Identifier: MIT
#include "report/call_paths.hpp"
#include "report/frame_kinds.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// The format has no escapes, so its separator is replaced.
std::string without_separators(std::string_view name) {
    std::string text(name);
    std::ranges::replace(text, ';', ':');
    return text;
}

// Scripts match the kernel's names and a perf map's as they are, so those get no suffix.
std::string folded_name(const PathPart &part) {
    const bool has_suffix = is_managed(part.kind) && !part.is_of_perf_map;
    return without_separators(part.name).append(has_suffix ? kind_suffix(part.kind) : "");
}

// A name that ends like a suffix must not pose as another kind.
std::string annotated_name(const PathPart &part) {
    std::string text = without_separators(part.name);
    if (std::string_view name = part.name;
        part.kind == FrameKind::native && take_kind_suffix(name)) {
        text[name.size() + 1] = '(';
        text.back() = ')';
    }
    return text.append(kind_suffix(part.kind));
}

// Readers parse a line that ends in two numbers as a differential profile.
std::string as_leaf(std::string name) {
    const size_t last = name.find_last_not_of("0123456789.");
    if (last != std::string::npos && name[last] == ' ') {
        name[last] = '_';
    }
    return name;
}

void write_lines(const Profile &profile, CallPaths::Spelling spell, Output &out) {
    const CallPaths merged(profile, spell);
    const auto &names = merged.names.strings();
    // Readers expect samples of a clock, as they get when it is the only event.
    const bool is_clock_among_others = is_cpu_clock(profile.event) && profile.has_counts() &&
                                       !profile.other_events.empty() && profile.period != 0 &&
                                       !profile.is_comparison();
    for (const auto &[frames, value, state, is_idle, before] : merged.paths) {
        const uint64_t microseconds = (value + 500) / 1000;
        if ((profile.is_wall() ? microseconds : value) == 0) {
            continue;
        }
        for (size_t i = 0; i + 1 < frames.size(); i++) {
            out.write(names[frames[i]]);
            out.write(";");
        }
        if (profile.is_wall()) {
            out.print("{};[{}]{} {}\n", names[frames.back()], state_names.at(state),
                      is_idle ? ";[idle thread]" : "", microseconds);
        } else {
            out.print("{} {}\n", as_leaf(names[frames.back()]),
                      is_clock_among_others ? profile.first_events_samples(UINT64_MAX, value)
                                            : value);
        }
    }
}

} // namespace

void write_folded(const Profile &profile, Output &out) {
    write_lines(profile, folded_name, out);
}

void write_annotated(const Profile &profile, Output &out) {
    write_lines(profile, annotated_name, out);
}

} // namespace perfattach
