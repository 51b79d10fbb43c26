// SPDX-License-Identifier: MIT
#include "report/wording.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

namespace perfattach {
namespace {

std::string samples(uint64_t count) {
    return with_commas(count) + (count == 1 ? " sample" : " samples");
}

std::string unnamed_frame(const Profile &profile, const Profile::Location &location) {
    std::string_view file = profile.mappings[location.mapping].file;
    file.remove_prefix(file.rfind('/') + 1);
    return fmt::format("{}+{:#x}", file.empty() ? "[unknown]" : file,
                       location.file_offset - location.function_offset);
}

constexpr auto end_names = std::to_array<std::string_view>(
    {"no_user", "complete", "frame_pointers", "cut_by_copy", "cut_by_depth", "cut_no_rule",
     "cut_bad_frame", "cut_other_stack", "unsampled", "unstated", "cut_unstated"});
static_assert(end_names.size() == PERFATTACH_STACK_CUT_UNSTATED + 1);

} // namespace

std::optional<ThreadState> state_called(std::string_view name) {
    const size_t state = std::ranges::find(state_names, name) - state_names.begin();
    return state < state_count ? std::optional(static_cast<ThreadState>(state)) : std::nullopt;
}

std::string_view end_name(perfattach_stack_end end) {
    return end_names.at(end);
}

std::optional<perfattach_stack_end> end_called(std::string_view name) {
    const size_t end = std::ranges::find(end_names, name) - end_names.begin();
    return end < end_names.size() ? std::optional(static_cast<perfattach_stack_end>(end))
                                  : std::nullopt;
}

bool is_cpu_clock(std::string_view event) {
    return event == "cpu" || event.starts_with("cpu-clock") || event.starts_with("task-clock");
}

std::vector<std::string> frame_names(const Profile &profile, const Profile::Location &location) {
    std::vector<std::string> names(std::max<size_t>(location.lines.size(), 1));
    for (size_t i = 0; i < names.size(); i++) {
        const bool named = i < location.lines.size() && !location.lines[i].function.empty();
        names[i] = named ? location.lines[i].function.c_str() : unnamed_frame(profile, location);
    }
    return names;
}

// A profile's text is valid UTF-8 with no control characters, which leaves two things to escape.
std::string json_string(std::string_view text) {
    std::string result = "\"";
    for (const char letter : text) {
        if (letter == '"' || letter == '\\') {
            result += '\\';
        }
        result += letter;
    }
    return result + '"';
}

void append_element(std::string &list, std::string_view element) {
    list.append(list.empty() ? "" : ",").append(element);
}

std::string type_name(std::string name) {
    for (char &c : name) {
        const bool plain =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        c = plain ? c : '_';
    }
    return name;
}

std::string_view missing_root(const Profile::Stack &stack) {
    if (stack.is_cut()) {
        return cut_marker;
    }
    return stack.locations.empty() || stack.end == PERFATTACH_STACK_UNSAMPLED ? no_stack_marker
                                                                              : "";
}

std::vector<SampleLabel> sample_labels(const Profile &profile, const Profile::Stack &stack,
                                       std::vector<SampleLabel> ours) {
    ours.push_back({"truncated", stack.is_cut() ? end_name(stack.end) : ""});
    if (profile.is_wall()) {
        ours.push_back({"state", state_names.at(stack.state)});
        ours.push_back({"idle_thread", stack.is_idle ? "true" : ""});
    }
    const auto find = [&](std::string_view key) {
        return std::ranges::find(ours, key, &SampleLabel::key);
    };
    for (const auto &[key, value] : profile.tasks[stack.task].labels) {
        if (const auto same = find(key); same != ours.end()) {
            ours.erase(same);
        }
        ours.push_back({key, value});
    }
    for (const auto &[key, value] : profile.label_sets[stack.labels].labels()) {
        std::string free_key(key);
        while (find(free_key) != ours.end()) {
            free_key.insert(0, "label_");
        }
        ours.push_back({std::move(free_key), value});
    }
    std::erase_if(ours,
                  [](const SampleLabel &label) { return label.text.empty() && label.number == 0; });
    return ours;
}

std::string headline(const Profile &profile) {
    const auto seconds = [](uint64_t ns) {
        return fmt::format("{:.2f} s", static_cast<double>(ns) / 1e9);
    };
    const std::string duration =
        profile.duration_ns != 0 || profile.source != PERFATTACH_SOURCE_AUTO
            ? " in " + seconds(profile.duration_ns)
            : "";
    if (profile.is_wall()) {
        return seconds(profile.totals[wall_time]) + " of threads' wall-clock time" + duration;
    }
    if (!profile.has_counts()) {
        return fmt::format("A total of {}{}{} of {}{}", with_commas(profile.totals[event_weight]),
                           profile.unit.empty() ? "" : " ", profile.unit, profile.event, duration);
    }
    std::string events = profile.has_weights() ? " of " + profile.event : "";
    for (const ValueType &event :
         profile.is_comparison() ? std::span<const ValueType>() : profile.other_events) {
        events += " and " + event.name;
    }
    return samples(profile.totals[sample_count]) + events + duration;
}

std::vector<std::string> time_and_rate(const Profile &profile) {
    std::vector<std::string> facts;
    const auto start = static_cast<time_t>(profile.time_ns / 1'000'000'000);
    if (tm time{}; profile.time_ns != 0 && gmtime_r(&start, &time)) {
        facts.push_back(fmt::format("{}-{:02}-{:02} {:02}:{:02}:{:02} UTC", time.tm_year + 1900,
                                    time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                                    time.tm_sec));
    }
    if (profile.has_weights() && profile.has_counts() && profile.period != 0 &&
        profile.event != unnamed_event) {
        facts.push_back(
            profile.unit == "ns"
                ? fmt::format("{:.5g} Hz",
                              std::round(1e11 / static_cast<double>(profile.period)) / 100)
                : "1 in " + with_commas(profile.period));
    }
    return facts;
}

std::vector<std::string> summary_facts(const Profile &profile) {
    std::vector<std::string> facts;
    if (profile.source != PERFATTACH_SOURCE_AUTO) {
        facts = {profile.source == PERFATTACH_SOURCE_RING ? "ring source" : "bpf source",
                 profile.stack_bytes == 0
                     ? "no stack copy"
                     : fmt::format("{:.4g} KiB stack copy", profile.stack_bytes / 1024.0)};
    }
    uint64_t cut = 0;
    for (const Profile::Stack &stack : profile.stacks) {
        cut += stack.is_cut() ? stack.values[sample_count] : 0;
    }
    for (const auto &[count, fate] : {std::pair{cut, with_a_cut_stack},
                                      {profile.lost_buffer, lost_to_buffer},
                                      {profile.lost_memory, lost_to_memory},
                                      {profile.lost_otherwise, lost_otherwise}}) {
        if (count > 0) {
            facts.push_back(samples(count).append(fate));
        }
    }
    if (profile.unsampled > 0) {
        const std::string amount =
            profile.unit == "ns"
                ? fmt::format("{:.1f} ms", static_cast<double>(profile.unsampled) / 1e6)
                : with_commas(profile.unsampled) + " events";
        const bool unfiltered = profile.source == PERFATTACH_SOURCE_BPF && !profile.is_wall();
        facts.push_back(amount + (unfiltered ? " unsampled before the filter" : " unsampled"));
    }
    if (profile.flags & PERFATTACH_INFO_FLAG_POLLED) {
        facts.emplace_back("waits polled");
    } else if (profile.flags & PERFATTACH_PROFILE_KERNEL_DROPPED) {
        facts.emplace_back("user mode only");
    }
    return facts;
}

std::vector<std::string> note_texts(const Profile &profile) {
    std::vector<std::string> texts;
    for (const Error &note : profile.notes) {
        std::array<char, PERFATTACH_MESSAGE_SIZE> text{};
        copy_printable(note.what(), text);
        texts.emplace_back(text.data());
    }
    return texts;
}

} // namespace perfattach
