// SPDX-License-Identifier: MIT
#include "abi/frames.hpp"

#include "abi/arguments.hpp"
#include "abi/guard.hpp"

namespace perfattach {
namespace {

uint32_t flag_of_kind(FrameKind kind) {
    switch (kind) {
    case FrameKind::kernel:
        return PERFATTACH_FRAME_KERNEL;
    case FrameKind::jit:
        return PERFATTACH_FRAME_JIT;
    case FrameKind::interpreted:
        return PERFATTACH_FRAME_INTERPRETED;
    case FrameKind::native:
        break;
    }
    return 0;
}

} // namespace

void append_frames(std::span<const Profile::Mapping> mappings, const Profile::Location &location,
                   OutArray<perfattach_frame> &out) {
    const Profile::Mapping &mapping = mappings[location.mapping];
    const uint32_t kind = flag_of_kind(location.kind);
    perfattach_frame frame{.function = "",
                           .file = mapping.file.c_str(),
                           .build_id = mapping.build_id.c_str(),
                           .source_file = "",
                           .address = location.address,
                           .offset = location.function_offset,
                           .file_offset = location.file_offset,
                           .flags = kind,
                           .runtime = mapping.runtime.c_str()};
    if (location.lines.empty()) {
        out.append(frame);
    }
    for (const Profile::Line &line : location.lines) {
        const bool inlined = &line != &location.lines.back();
        frame.function = line.function.c_str();
        frame.source_file = line.source_file.c_str();
        frame.offset = inlined ? 0 : location.function_offset;
        frame.line = line.number;
        frame.flags = kind | (inlined ? PERFATTACH_FRAME_INLINED : 0);
        out.append(frame);
    }
}

int copy_notes(std::span<const Error> notes, perfattach_error *first, size_t capacity) {
    auto out = room_for(notes.size(), "notes", first, capacity, sizeof *first);
    for (const Error &note : notes) {
        perfattach_error described{};
        report(note, &described);
        out.append(described);
    }
    return out.size();
}

} // namespace perfattach
