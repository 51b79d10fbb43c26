// SPDX-License-Identifier: MIT
#include "cli/profile/text.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sys/sysinfo.h>
#include <unordered_map>
#include <utility>

namespace perfattach::cli {
namespace {

struct Function {
    std::string name;
    std::string_view file;
    uint64_t self = 0;
    uint64_t total = 0;
    uint32_t next_stack = 0; // Stacks before this one are in `total`, so recursion counts once.
};

std::string samples(uint64_t count) {
    return count_of(count, "sample", "samples");
}

std::string_view file_name(const perfattach_frame &frame) {
    const std::string_view file = *frame.file != '\0' ? frame.file : "[unknown]";
    return file.substr(file.rfind('/') + 1);
}

std::vector<Function> add_up(const ProfileView &profile, bool weighted) {
    std::vector<Function> functions;
    std::unordered_map<std::string, size_t> indices;
    for (uint32_t i = 0; i < profile.stacks().size(); ++i) {
        if (profile.stacks()[i].state != PERFATTACH_THREAD_RUNNING ||
            (profile.stacks()[i].flags & PERFATTACH_STACK_FLAG_IDLE_THREAD) != 0) {
            continue;
        }
        const uint64_t value = weighted ? profile.stacks()[i].weight : profile.stacks()[i].count;
        const auto add = [&](Function found, bool is_leaf) {
            const auto [entry, is_new] =
                indices.try_emplace(fmt::format("{}\n{}", found.file, found.name), indices.size());
            Function &function =
                is_new ? functions.emplace_back(std::move(found)) : functions[entry->second];
            function.self += is_leaf ? value : 0;
            function.total += std::exchange(function.next_stack, i + 1) <= i ? value : 0;
        };
        const std::vector<perfattach_frame> frames = profile.frames(i);
        for (const perfattach_frame &frame : frames) {
            add({function_name(frame), file_name(frame)}, &frame == frames.data());
        }
        if (profile.stacks()[i].flags & PERFATTACH_STACK_FLAG_CUT) {
            add({"[truncated]"}, frames.empty());
        } else if (frames.empty()) {
            add({"[no stack]"}, true);
        }
    }
    return functions;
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
        // At lower rates, the buffers are sized for the faster sampling of short tasks.
        constexpr uint64_t millisecond = 1'000'000;
        return !from_ring || (std::string_view(info.unit) == "ns" && info.period < millisecond)
                   ? "it is deeper than the copy that the buffers have room for; lower -F"
                   : "it is deeper than the copy that the buffers have room for";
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
             : "it is partly paged out, or it or its rules are corrupt"},
        {PERFATTACH_STACK_CUT_OTHER_STACK, "it goes on in another stack, which was not copied"},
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

std::string hottest_functions(const ProfileView &profile, uint64_t whole, size_t most_rows) {
    const bool weighted = (profile.info().flags & PERFATTACH_PROFILE_WEIGHTED) != 0;
    std::vector<Function> functions = add_up(profile, weighted);
    // The table of waits already has the callers.
    if (profile.info().flags & PERFATTACH_INFO_FLAG_WALL) {
        std::erase_if(functions, [](const Function &function) { return function.self == 0; });
    }
    if (functions.empty()) {
        return "";
    }
    std::ranges::sort(functions, [](const Function &a, const Function &b) {
        return std::tie(b.self, b.total, a.name) < std::tie(a.self, a.total, b.name);
    });

    Table table({{Table::Column::right}, {Table::Column::right}, {}, {}});
    table.add({"Self", "Total", "File", "Function"});
    const size_t shown = std::min(functions.size(), most_rows);
    for (size_t i = 0; i < shown; ++i) {
        const Function &function = functions[i];
        table.add({percent(function.self, whole), percent(function.total, whole),
                   std::string(function.file), function.name});
    }
    return table.take_text() + more_rows(functions.size(), most_rows);
}

std::vector<std::string> profile_summary(const ProfileView &profile, uint32_t stack_bytes) {
    constexpr uint32_t default_stack_bytes = 64 << 10;
    const perfattach_profile_info &info = profile.info();
    const bool from_ring = info.source == PERFATTACH_SOURCE_RING;
    const bool is_wall = (info.flags & PERFATTACH_INFO_FLAG_WALL) != 0;
    std::vector<std::string> lines{fmt::format(
        "{} of {} in {:.2f} s ({} source, {} stack copy)", samples(info.reported),
        is_wall ? "wall-clock time" : info.event, static_cast<double>(info.duration_ns) / 1e9,
        from_ring ? "ring" : "bpf",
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

} // namespace perfattach::cli
