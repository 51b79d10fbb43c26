// SPDX-License-Identifier: MIT
#include "runtimes/cpython/merge.hpp"

#include "unwind/unwinder.hpp"

namespace perfattach {
namespace {

// Stack addresses are the better evidence: a stripped binary does not say where all of the
// interpreter's code is, and an interpreter that is starting or ending has no frames.
bool is_frame_of(const InterpreterCall &call, std::span<const Frame> frames, NativeCode code) {
    const uint64_t sp = frames[0].sp;
    const uint64_t callers_sp = frames.size() > 1 ? frames[1].sp : 0;
    if (sp == 0 || callers_sp == 0 || call.stack_address == 0) {
        return code == NativeCode::interpreter;
    }
    // CPython's JIT keeps no frame pointer, so the walk from its code skips the interpreter's
    // frame.
    return (code != NativeCode::other || frames[0].kind == FrameKind::jit) &&
           sp <= call.stack_address && call.stack_address < callers_sp;
}

void append_call(const InterpreterCall &call, std::vector<Frame> &frames) {
    for (const SharedName &name : call.frames) {
        frames.push_back(Frame::named(name));
    }
}

} // namespace

bool merge_python_frames(std::span<const InterpreterCall> calls, std::span<const NativeCode> code,
                         std::vector<Frame> &frames, perfattach_stack_end &end) {
    const bool is_too_deep = !calls.empty() && calls.back().stack_address == 0;
    std::vector<Frame> merged;
    uint64_t highest_sp = 0;
    for (size_t i = 0; i < frames.size() && !(is_too_deep && calls.empty()); i++) {
        highest_sp = std::max(highest_sp, frames[i].sp);
        const bool is_call =
            !calls.empty() && is_frame_of(calls.front(), std::span(frames).subspan(i), code[i]);
        if (!is_call || calls.front().frames.empty() || code[i] == NativeCode::other) {
            merged.push_back(frames[i]);
        }
        if (is_call) {
            append_call(calls.front(), merged);
        }
        calls = calls.subspan(is_call ? 1 : 0);
    }
    // Where the native stack is cut, the Python callers beyond are known all the same. But the
    // callers on another stack may be added later, and would then be out of order.
    for (const InterpreterCall &call : calls) {
        if (end == PERFATTACH_STACK_COMPLETE ||
            (call.stack_address != 0 && call.stack_address < highest_sp &&
             end != PERFATTACH_STACK_CUT_OTHER_STACK)) {
            return false;
        }
        if (end != PERFATTACH_STACK_CUT_OTHER_STACK) {
            append_call(call, merged);
        }
    }
    if (is_too_deep || merged.size() > max_user_frames) {
        merged.resize(std::min(merged.size(), max_user_frames));
        end = PERFATTACH_STACK_CUT_BY_DEPTH;
    }
    frames = std::move(merged);
    return true;
}

} // namespace perfattach
