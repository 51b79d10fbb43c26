// SPDX-License-Identifier: MIT
#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "report/frame_kinds.hpp"
#include "report/reading.hpp"
#include "report/wording.hpp"

#include <algorithm>

namespace perfattach {
namespace {

struct FoldedLine {
    std::string_view path;
    std::optional<uint64_t> value;
};

FoldedLine split_off_value(std::string_view line) {
    const size_t space = line.find_last_of(" \t");
    return space == std::string_view::npos
               ? FoldedLine{line}
               : FoldedLine{trim(line.substr(0, space)), parse_digits(line.substr(space + 1), 10)};
}

void for_each_line(std::string_view text,
                   const std::function<void(std::string_view, uint64_t)> &use) {
    for (size_t number = 1; !text.empty(); number++) {
        const size_t end =
            std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) -
            text.begin();
        const std::string_view line = trim(text.substr(0, end));
        // Some profilers write a sample with no frames as a space and its count.
        const auto of_no_frames = text.starts_with(' ') ? parse_digits(line, 10) : std::nullopt;
        text.remove_prefix(
            std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
        // A thread's name can start with '#' too.
        const bool is_comment = line.starts_with("# ") && line.find(';') == std::string_view::npos;
        if (const auto [path, value] = split_off_value(line); value && !is_comment) {
            use(path, *value);
        } else if (of_no_frames) {
            use("", *of_no_frames);
        } else if (!line.empty() && !line.starts_with('#')) {
            throw syntax_error("it is neither pprof nor JSON, and line {} does not end in a space "
                               "and a whole number, as folded stacks do: {}",
                               number, quote(line));
        }
    }
}

// Removes the frames with which a wall-clock profile ends a path. Returns false if it has none.
bool take_state(std::string_view &path, Profile::Stack &stack) {
    const auto take_leaf = [&](std::string_view name) {
        const std::string leaf = fmt::format(";[{}]", name);
        const bool has_it = path.ends_with(leaf);
        path.remove_suffix(has_it ? leaf.size() : 0);
        return has_it;
    };
    stack.is_idle = take_leaf("idle thread");
    stack.state = static_cast<ThreadState>(std::ranges::find_if(state_names, take_leaf) -
                                           state_names.begin());
    return stack.state != state_count;
}

// Where the kernel's frames start, by the functions through which x86 and arm64 enter it.
size_t kernel_start(std::string_view frames) {
    constexpr std::array entries{"entry_SYSCALL_", "entry_SYSENTER_", "do_syscall_64",
                                 "asm_exc_",       "asm_sysvec_",     "asm_common_interrupt",
                                 "el0t_64_",       "el0_svc",         "ret_from_fork"};
    size_t start = 0;
    while (start < frames.size() &&
           std::ranges::none_of(
               entries,
               [&](std::string_view entry) { return frames.substr(start).starts_with(entry); })) {
        start = std::min(frames.find(';', start), frames.size()) + 1;
    }
    return start;
}

void add_frames(std::string_view frames, Profile::Stack &stack, ProfileBuilder &builder) {
    const std::string_view outermost = cut(frames, ';').before;
    if (outermost == cut_marker || outermost == no_stack_marker) {
        stack.end =
            outermost == cut_marker ? PERFATTACH_STACK_CUT_UNSTATED : PERFATTACH_STACK_UNSAMPLED;
        frames = cut(frames, ';').after;
    }
    const size_t in_kernel = kernel_start(frames);
    while (!frames.empty()) {
        const size_t start = frames.rfind(';') + 1;
        std::string_view name = frames.substr(start);
        frames = frames.substr(0, start == 0 ? 0 : start - 1);
        const FrameKind kind = take_kind_suffix(name).value_or(
            start >= in_kernel ? FrameKind::kernel : FrameKind::native);
        builder.charge(sizeof(uint32_t));
        stack.locations.push_back(builder.frame(name.empty() ? "[unknown]" : name, kind));
    }
}

} // namespace

void read_folded(std::string_view text, ProfileBuilder &builder) {
    bool is_wall = true;
    bool has_two_values = true;
    size_t lines = 0;
    for_each_line(text, [&](std::string_view path, uint64_t) {
        Profile::Stack stack;
        has_two_values = has_two_values && split_off_value(path).value;
        is_wall = is_wall && take_state(path, stack);
        builder.charge(64);
        lines++;
    });
    if (has_two_values && lines > 1) {
        throw syntax_error("each line has two values, as in a differential profile; give the two "
                           "profiles instead");
    }
    is_wall = is_wall && lines > 0;
    set_event(builder.profile, is_wall ? ValueType{"cpu-clock", "ns"} : ValueType(), is_wall);
    if (!is_wall && lines > 0) {
        builder.profile.flags |= PERFATTACH_INFO_FLAG_UNKNOWN_UNIT;
    }
    for_each_line(text, [&](std::string_view path, uint64_t value) {
        Profile::Stack stack{.end = PERFATTACH_STACK_UNSTATED};
        if (is_wall) {
            take_state(path, stack);
        }
        const Halves root = cut(path, ';');
        std::string_view first = root.before;
        const bool has_thread = !is_managed(take_kind_suffix(first).value_or(FrameKind::native));
        stack.task = builder.task({.comm = std::string(has_thread ? root.before : "")});
        add_frames(has_thread ? root.after : path, stack, builder);
        stack.values = is_wall ? values_in_file(stack, 0, multiply_divide(value, 1000, 1), true)
                               : Values{value, value};
        if (value != 0) {
            builder.add(std::move(stack));
        }
    });
}

} // namespace perfattach
