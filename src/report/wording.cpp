// SPDX-License-Identifier: MIT
#include "report/wording.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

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

} // namespace

std::string_view end_name(perfattach_stack_end end) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"no_user", "complete", "frame_pointers", "cut_by_copy", "cut_by_depth", "cut_no_rule",
         "cut_bad_frame", "cut_other_stack", "unsampled"});
    static_assert(names.size() == PERFATTACH_STACK_UNSAMPLED + 1);
    return names.at(end);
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
    if (profile.is_wall()) {
        return fmt::format("{:.2f} s of threads' wall-clock time in {:.2f} s",
                           static_cast<double>(profile.totals[wall_time]) / 1e9,
                           static_cast<double>(profile.duration_ns) / 1e9);
    }
    return fmt::format("{} of {} in {:.2f} s", samples(profile.totals[sample_count]), profile.event,
                       static_cast<double>(profile.duration_ns) / 1e9);
}

std::vector<std::string> summary_facts(const Profile &profile) {
    std::vector<std::string> facts{profile.source == PERFATTACH_SOURCE_RING ? "ring source"
                                                                            : "bpf source"};
    facts.push_back(profile.stack_bytes == 0
                        ? "no stack copy"
                        : fmt::format("{:.4g} KiB stack copy", profile.stack_bytes / 1024.0));
    uint64_t cut = 0;
    for (const Profile::Stack &stack : profile.stacks) {
        cut += stack.is_cut() ? stack.values[sample_count] : 0;
    }
    for (const auto &[count, fate] : {std::pair{cut, " with a cut stack"},
                                      {profile.lost_buffer, " lost to a full buffer"},
                                      {profile.lost_memory, " lost to the memory budget"},
                                      {profile.lost_otherwise, " lost for another cause"}}) {
        if (count > 0) {
            facts.push_back(samples(count) + fate);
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
