// SPDX-License-Identifier: MIT
#include "cli/profile/text.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sys/sysinfo.h>

namespace perfattach::cli {
namespace {

std::string samples(uint64_t count) {
    return count_of(count, "sample", "samples");
}

// A few samples are always cut, as in a JIT's stubs, and a few events always go unsampled.
bool is_noteworthy(uint64_t part, uint64_t whole) {
    constexpr uint64_t least = 3;
    return part >= least && part >= whole / 50;
}

const char *remedy_for_copy(const perfattach_profile_info &info, uint32_t asked) {
    constexpr uint32_t most_in_ring = 65528;
    constexpr uint32_t most = 1 << 20;
    const bool from_ring = info.source == PERFATTACH_SOURCE_RING;
    if (from_ring && info.stack_bytes >= most_in_ring) {
        return "it is deeper than the most that the ring source copies";
    }
    if (info.stack_bytes < asked) {
        return "it is deeper than the copy that the buffers have room for";
    }
    return info.stack_bytes >= most ? "it is deeper than the most that can be copied"
                                    : "it is deeper than the copy; raise --stack-bytes";
}

void add_cut_stacks(const ProfileView &profile, uint32_t asked, std::vector<std::string> &lines) {
    const std::array<std::pair<perfattach_stack_end, const char *>, 5> causes{{
        {PERFATTACH_STACK_CUT_BY_COPY, remedy_for_copy(profile.info(), asked)},
        {PERFATTACH_STACK_CUT_BY_DEPTH, "it has more frames than the limit"},
        {PERFATTACH_STACK_CUT_NO_RULE,
         "no unwind rules were found for its code, nor frame pointers"},
        {PERFATTACH_STACK_CUT_BAD_FRAME,
         profile.info().flags & PERFATTACH_INFO_FLAG_POLLED
             ? "its wait was too brief to copy it, or it is corrupt"
             : "no caller was found: it is changing, partly paged out or corrupt"},
        {PERFATTACH_STACK_CUT_OTHER_STACK,
         "it goes on in another stack or on the heap, which was not copied"},
    }};
    for (const auto &[end, cause] : causes) {
        uint64_t count = 0;
        for (const perfattach_stack &stack : profile.stacks()) {
            count += stack.end == end ? stack.count : 0;
        }
        if (is_noteworthy(count, profile.info().reported)) {
            lines.push_back(fmt::format("the stack is cut in {} ({}): {}", samples(count),
                                        percent(count, profile.info().reported), cause));
        }
    }
}

void add_unsampled(const perfattach_profile_info &info, std::vector<std::string> &lines) {
    const bool from_ring = info.source == PERFATTACH_SOURCE_RING;
    // With BPF, `unsampled` covers all work on all CPUs. An unprivileged profile always lacks the
    // time in the kernel.
    const bool is_clock = std::string_view(info.unit) == "ns";
    const uint64_t all =
        from_ring || !is_clock ? info.weight + info.unsampled : info.duration_ns * get_nprocs();
    const bool lacks_kernel = is_clock && (info.flags & PERFATTACH_PROFILE_KERNEL_DROPPED) != 0;
    if (is_noteworthy(info.unsampled / info.period, all / info.period * (lacks_kernel ? 12 : 5))) {
        lines.push_back(fmt::format(
            "{} went unsampled{}",
            is_clock ? with_commas(static_cast<double>(info.unsampled) / 1e6, 1) + " ms of CPU time"
                     : count_of(info.unsampled, "event", "events"),
            lacks_kernel ? ", in the kernel or in very short tasks"
            : from_ring  ? ""
                         : ", of all the CPUs' work"));
    }
}

} // namespace

std::string percent(uint64_t part, uint64_t whole) {
    const double share = static_cast<double>(part) / std::max(static_cast<double>(whole), 1.0);
    return part > 0 && share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * share);
}

std::string_view file_name(const perfattach_frame &frame) {
    const std::string_view file = *frame.file != '\0' ? frame.file : "[unknown]";
    return file.substr(file.rfind('/') + 1);
}

std::string function_name(const perfattach_frame &frame) {
    return *frame.function != '\0'
               ? frame.function
               : fmt::format("{}+{:#x}", file_name(frame), frame.file_offset - frame.offset);
}

std::string more_rows(size_t rows, size_t shown) {
    return rows <= shown ? ""
                         : fmt::format("  ... {} more; -o FILE.svg shows them all\n",
                                       with_commas(rows - shown));
}

std::string samples_text(const ProfileView &profile) {
    const perfattach_profile_info &info = profile.info();
    std::vector<std::string> events;
    for (const perfattach_value_type &type : std::span(profile.value_types()).subspan(1)) {
        events.emplace_back(type.name);
    }
    const std::string what =
        profile.is_wall() ? "wall-clock time" : join(events, info.reported != 0 ? " and " : ", ");
    return (info.reported == 0 && info.weight != 0 ? what
            : *info.event == '\0'                  ? samples(info.reported)
                                                   : samples(info.reported) + " of " + what) +
           (info.duration_ns != 0
                ? fmt::format(" in {:.2f} s", static_cast<double>(info.duration_ns) / 1e9)
                : "");
}

std::vector<std::string> profile_summary(const ProfileView &profile, uint32_t stack_bytes) {
    constexpr uint32_t default_stack_bytes = 64 << 10;
    const perfattach_profile_info &info = profile.info();
    const bool from_ring = info.source == PERFATTACH_SOURCE_RING;
    const bool is_wall = (info.flags & PERFATTACH_INFO_FLAG_WALL) != 0;
    std::vector<std::string> lines{fmt::format(
        "{} ({} source, {} stack copy)", samples_text(profile), from_ring ? "ring" : "bpf",
        info.stack_bytes == 0 ? "no" : fmt::format("{:.4g} KiB", info.stack_bytes / 1024.0))};
    if (info.taken == 0) {
        lines.emplace_back("the target ran for too short a time, or not at all; -F samples faster");
    }
    for (const auto &[lost, cause] :
         {std::pair{info.lost_buffer, "the kernel's buffer was full; lower -F or --stack-bytes"},
          {info.lost_memory, "the memory budget was used up; raise --memory"}}) {
        if (lost > 0) {
            lines.push_back(
                fmt::format("lost {} ({}): {}", samples(lost), percent(lost, info.taken), cause));
        }
    }
    add_cut_stacks(profile, stack_bytes != 0 ? stack_bytes : default_stack_bytes, lines);
    if (!is_wall) {
        add_unsampled(info, lines);
    } else if (info.unsampled > info.weight / 10) {
        lines.push_back(
            fmt::format("{} of the time has no stack{}", percent(info.unsampled, info.weight),
                        from_ring || info.lost > 0
                            ? ""
                            : ", as in threads that are too brief to be sampled; raise -F"));
    }
    for (const perfattach_error &note : profile.notes()) {
        lines.emplace_back(note.message);
    }
    return lines;
}

std::vector<std::string> stored_summary(const ProfileView &profile) {
    const perfattach_profile_info &info = profile.info();
    std::vector<std::string> lines{fmt::format("{}: {}", info.title, samples_text(profile))};
    if (info.lost > 0) {
        lines.front() += fmt::format("; {} more were lost ({})", with_commas(info.lost),
                                     percent(info.lost, info.taken));
    }
    for (const perfattach_error &note : profile.notes()) {
        lines.emplace_back(note.message);
    }
    return lines;
}

} // namespace perfattach::cli
