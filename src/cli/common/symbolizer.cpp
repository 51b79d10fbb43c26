// SPDX-License-Identifier: MIT
#include "cli/common/symbolizer.hpp"

#include "cli/common/json.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace perfattach::cli {

std::vector<std::span<const perfattach_frame>> NamedFrames::by_address() const {
    std::vector<std::span<const perfattach_frame>> groups;
    for (size_t first = 0, i = 0; i < frames.size(); i++) {
        if ((frames[i].flags & PERFATTACH_FRAME_INLINED) == 0) {
            groups.emplace_back(&frames[first], i + 1 - first);
            first = i + 1;
        }
    }
    return groups;
}

Symbolizer::Symbolizer(uint32_t flags) {
    const perfattach_symbolizer_opts opts{.size = sizeof opts, .flags = flags};
    perfattach_symbolizer *symbolizer = nullptr;
    call(perfattach_symbolizer_open, &opts, &symbolizer);
    symbolizer_.reset(symbolizer);
}

NamedFrames Symbolizer::name(std::span<const uint64_t> addresses, perfattach_name_opts opts) {
    opts.size = sizeof opts;
    perfattach_names *names = nullptr;
    NamedFrames named;
    const size_t count = call(perfattach_symbolizer_name, symbolizer_.get(), addresses.data(),
                              addresses.size(), &opts, &names);
    named.owner.reset(names);
    named.frames.resize(count);
    call(perfattach_names_get_frames, names, named.frames.data(), count, sizeof(perfattach_frame));
    std::array<perfattach_error, 16> notes{};
    for (const perfattach_error &note : std::span(notes).first(
             call(perfattach_names_get_notes, names, notes.data(), notes.size()))) {
        // It is usual for a process to end before its last records are read.
        named.has_exited |= note.reason == PERFATTACH_REASON_NO_TARGET;
        if (note.reason != PERFATTACH_REASON_NO_TARGET && count > 0) {
            tell_once(note.message);
        }
    }
    return named;
}

void Symbolizer::tell_once(const std::string &message) {
    if (told_.insert(message).second) {
        tell(message);
    }
}

std::string_view frame_kind(const perfattach_frame &frame) {
    const auto is = [&](perfattach_frame_flag kind) { return (frame.flags & kind) != 0; };
    return is(PERFATTACH_FRAME_KERNEL)        ? "kernel"
           : is(PERFATTACH_FRAME_JIT)         ? "jit"
           : is(PERFATTACH_FRAME_INTERPRETED) ? "interpreted"
                                              : "native";
}

std::string frame_text(const perfattach_frame &frame) {
    if (*frame.function == '\0') {
        return *frame.file == '\0'
                   ? "[unknown]"
                   : fmt::format("[unknown] ({}+{:#x})", frame.file, frame.file_offset);
    }
    std::string text = frame.function;
    if (frame.offset != 0) {
        text += fmt::format("+{:#x}", frame.offset);
    }
    if (*frame.source_file != '\0') {
        text += fmt::format(" at {}:{}", frame.source_file, frame.line);
    }
    const char *where = (frame.flags & PERFATTACH_FRAME_INLINED) != 0 ? "inlined" : frame.file;
    return *where == '\0' ? text : fmt::format("{} ({})", text, where);
}

std::string frame_json(const perfattach_frame &frame) {
    const auto text = [](const char *value) { return *value == '\0' ? "null" : json_text(value); };
    return fmt::format(
        R"("address":{},"function":{},"offset":{},"file":{},"file_offset":{},"source_file":{},"line":{},"inlined":{},"kind":"{}")",
        frame.address, text(frame.function), frame.offset, text(frame.file), frame.file_offset,
        text(frame.source_file), frame.line == 0 ? "null" : std::to_string(frame.line),
        (frame.flags & PERFATTACH_FRAME_INLINED) != 0, frame_kind(frame));
}

} // namespace perfattach::cli
