// SPDX-License-Identifier: MIT
#include "cli/profile/tally.hpp"

#include "cli/common/symbolizer.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace perfattach::cli {
namespace {

using By = Grouping::By;

constexpr std::array<std::string_view, 7> grouping_names{"function", "line",   "kind",  "library",
                                                         "process",  "thread", "cgroup"};

// A runtime's function is known by its source file, whether it is interpreted or compiled. The
// directory stays, as every Python package has an __init__.py.
std::string place_of_function(const perfattach_frame &frame) {
    const std::string_view source = frame.source_file;
    if ((frame.flags & (PERFATTACH_FRAME_JIT | PERFATTACH_FRAME_INTERPRETED)) == 0 ||
        source.empty()) {
        return std::string(*frame.file != '\0' ? file_name(frame) : "");
    }
    const std::string_view directory = source.substr(0, source.rfind('/'));
    return std::string(source.substr(directory.rfind('/') + 1));
}

Part part_of_frame(const perfattach_frame &frame, By by) {
    const bool has_runtime = *frame.runtime != '\0';
    if (by == By::kind) {
        return {fmt::format("{}{}{}", frame.runtime, has_runtime ? " " : "", frame_kind(frame))};
    }
    if (by == By::library) {
        return *frame.file == '\0' && has_runtime
                   ? Part{fmt::format("[{}]", frame.runtime)}
                   : Part{std::string(file_name(frame)), "", *frame.file != '\0'};
    }
    if (by == By::function) {
        return {function_name(frame), place_of_function(frame)};
    }
    const bool has_line = *frame.source_file != '\0' && frame.line != 0;
    return {has_line ? fmt::format("{}:{}", frame.source_file, frame.line) : "[no line]",
            function_name(frame), has_line};
}

std::vector<Part> frame_parts(const ProfileView &profile, uint32_t index, By by) {
    const perfattach_stack &stack = profile.stacks()[index];
    std::vector<Part> parts;
    for (const perfattach_frame &frame : profile.frames(index)) {
        parts.push_back(part_of_frame(frame, by));
    }
    if (stack.flags & PERFATTACH_STACK_FLAG_CUT) {
        parts.push_back({"[truncated]", "", false});
    } else if (stack.end == PERFATTACH_STACK_UNSAMPLED && parts.empty()) {
        parts.push_back({"[no stack]", "", false});
    }
    if (by == By::function && (stack.flags & PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION) != 0) {
        parts.push_back({stack.comm});
    }
    if (parts.empty()) {
        parts.push_back({"[no stack]", "", false});
    }
    return parts;
}

Part part_of_task(const perfattach_stack &stack, const Grouping &grouping) {
    if (grouping.by == By::cgroup) {
        constexpr size_t short_id = 12;
        return {*stack.cgroup != '\0' ? stack.cgroup : "[unknown]",
                std::string(stack.container_id).substr(0, short_id), *stack.cgroup != '\0'};
    }
    const std::string_view path = stack.executable;
    const bool is_process = grouping.by == By::process;
    // Its threads may each have a name of their own.
    const std::string name(is_process && !path.empty() ? path.substr(path.rfind('/') + 1)
                                                       : stack.comm);
    const int id = is_process || stack.tid == 0 ? stack.pid : stack.tid;
    return {name.empty() ? "[unknown]" : name, id != 0 ? std::to_string(id) : "",
            id != 0 || !name.empty()};
}

// Each function's file, or "" if several have a function of that name.
std::unordered_map<std::string, std::string> files_of_functions(const ProfileView &profile) {
    std::unordered_map<std::string, std::string> files;
    for (uint32_t index = 0; index < profile.stacks().size(); index++) {
        for (const Part &part : frame_parts(profile, index, By::function)) {
            if (!part.place.empty()) {
                std::string &file = files.try_emplace(part.name, part.place).first->second;
                file = file == part.place ? file : "";
            }
        }
    }
    return files;
}

} // namespace

Grouping Grouping::parse(const std::optional<std::string> &text) {
    const Halves halves = cut(text ? std::string_view(*text) : grouping_names.front(), ':');
    const std::string name = lower(trim(halves.before));
    if (name == "label" && !trim(halves.after).empty()) {
        return {By::label, std::string(trim(halves.after))};
    }
    const auto *found = std::ranges::find(grouping_names, name);
    if (found == grouping_names.end() || halves.found) {
        throw Failure(
            "--by takes function, line, kind, library, process, thread, cgroup or label:KEY, not " +
                in_quotes(text.value_or("")),
            exit_usage);
    }
    return {static_cast<By>(found - grouping_names.begin())};
}

std::string Grouping::heading() const {
    if (by == By::label) {
        return label;
    }
    std::string name(grouping_names.at(static_cast<size_t>(by)));
    name.front() = static_cast<char>(name.front() - 'a' + 'A');
    return name;
}

std::vector<Part> parts_of(const ProfileView &profile, uint32_t stack, const Grouping &grouping) {
    std::vector<Part> parts;
    if (grouping.is_of_frames()) {
        parts = frame_parts(profile, stack, grouping.by);
    } else if (grouping.by != By::label) {
        parts = {part_of_task(profile.stacks()[stack], grouping)};
    } else {
        parts = {{"[none]", "", false}};
        for (const perfattach_label &label : profile.labels(stack)) {
            parts.front() = label.key == grouping.label ? Part{label.value} : parts.front();
        }
    }
    for (Part &part : grouping.by_name_only &&grouping.by != By::line ? parts : std::span<Part>()) {
        part.place.clear();
    }
    return parts;
}

Tally::Tally(const ProfileView &profile, const Grouping &grouping,
             const std::function<bool(const perfattach_stack &)> &is_wanted) {
    // Where only threads' names are known, a process has one of them: its main thread's if it ran.
    std::unordered_map<std::string, std::string> process_names;
    for (const perfattach_stack &stack : profile.stacks()) {
        if (grouping.by == By::process && stack.pid != 0 && *stack.executable == '\0') {
            std::string &name = process_names[std::to_string(stack.pid)];
            name = name.empty() || stack.tid == stack.pid ? stack.comm : name;
        }
    }
    // JSON and folded stacks have no files, and may have been merged with pprof.
    std::unordered_map<std::string, std::string> files;
    if (grouping.by == By::function && !grouping.by_name_only &&
        profile.info().source == PERFATTACH_SOURCE_AUTO) {
        files = files_of_functions(profile);
    }
    for (uint32_t index = 0; index < profile.stacks().size(); index++) {
        const perfattach_stack &stack = profile.stacks()[index];
        if (is_wanted && !is_wanted(stack)) {
            continue;
        }
        std::vector<Part> parts = parts_of(profile, index, grouping);
        if (const auto name = process_names.find(std::to_string(stack.pid));
            name != process_names.end() && !name->second.empty() && *stack.executable == '\0') {
            parts.front().name = name->second;
        }
        for (Part &part : parts) {
            if (const auto file = files.find(part.name);
                part.place.empty() && file != files.end()) {
                part.place = file->second;
            }
        }
        add(std::move(parts), profile.values(index));
    }
}

void Tally::add(std::vector<Part> parts, const std::vector<uint64_t> &values) {
    stacks_++;
    for (Part &part : parts) {
        const bool is_leaf = &part == parts.data();
        const auto [entry, is_new] =
            indices_.try_emplace(part.place + '\n' + part.name, rows.size());
        if (is_new) {
            const std::vector<uint64_t> zeros(values.size());
            rows.push_back({std::move(part), zeros, zeros});
        }
        Row &row = rows[entry->second];
        const bool is_repeated = std::exchange(row.last_stack, stacks_) == stacks_;
        for (size_t i = 0; i < values.size(); i++) {
            row.self[i] += is_leaf ? values[i] : 0;
            row.total[i] += is_repeated ? 0 : values[i];
        }
    }
}

} // namespace perfattach::cli
