// SPDX-License-Identifier: MIT
#include "runtimes/cpython/cpython.hpp"

#include "binary/binary.hpp"
#include "runtimes/cpython/code_objects.hpp"
#include "runtimes/cpython/merge.hpp"
#include "runtimes/missing_frames.hpp"

namespace perfattach {
namespace {

constexpr FrameLoss python_needs_bpf{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "they need the BPF source, with stack copies. That takes root or CAP_BPF and CAP_PERFMON, "
    "Linux 5.15, and a memory budget of 16 MiB."};
constexpr FrameLoss python_was_new{EAGAIN, PERFATTACH_REASON_GAP,
                                   "the process had only just begun to run Python"};
constexpr FrameLoss python_has_other_state{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "a thread shows the frames of only one subinterpreter or greenlet"};
constexpr FrameLoss python_is_unknown{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "their CPython is unknown; the releases from 3.11 to 3.14 are known, with the GIL"};
constexpr FrameLoss python_is_inconsistent{
    EAGAIN, PERFATTACH_REASON_GAP,
    "the interpreter's state was changing or paged out, or did not match the native stack"};
constexpr FrameLoss python_code_is_gone{
    ENOENT, PERFATTACH_REASON_GAP,
    "some have no name, as their code was gone, or its process may not be traced"};

// The interpreter among a stack's frames.
struct InterpreterInStack {
    const Interpreter *interpreter = nullptr;
    std::vector<NativeCode> code; // of each frame
};

template <typename Facts>
InterpreterInStack find_interpreter(std::span<const Frame> frames) {
    InterpreterInStack found;
    const NameSource *source = nullptr;
    const Interpreter *facts = nullptr;
    for (size_t i = 0; i < frames.size(); i++) {
        if (std::exchange(source, frames[i].source) != frames[i].source) {
            const Binary *binary = source ? source->as_binary() : nullptr;
            facts = binary ? &binary->facts<Facts>() : nullptr;
        }
        if (facts && facts->size != 0) {
            found.interpreter = found.interpreter ? found.interpreter : facts;
            found.code.resize(frames.size());
            found.code[i] = facts->runs_bytecode_at(frames[i].place.address)
                                ? NativeCode::interpreter
                                : NativeCode::python;
        }
    }
    return found;
}

class CpythonRuntime final : public Runtime {
public:
    explicit CpythonRuntime(const RuntimeContext &context)
        : budget_(context.budget), hints_(context.hints) {}

    void finish_stack(const SampledThread &thread, std::vector<Frame> &frames,
                      perfattach_stack_end &end) override {
        if (const FrameLoss *loss = add_frames(thread, frames, end)) {
            missing_.count(*loss);
        }
    }

    void add_notes(std::vector<Error> &notes) override { missing_.add_notes(notes); }

private:
    struct State {
        const PythonVersion *version = nullptr;
        std::shared_ptr<CodeObjects> codes;
    };

    const FrameLoss *add_frames(const SampledThread &thread, std::vector<Frame> &frames,
                                perfattach_stack_end &end) {
        const RawSample &sample = thread.sample;
        InterpreterInStack found = find_interpreter<Interpreter>(frames);
        if (sample.runtime_frames.empty() || !hints_ || !sample.code_version) {
            return found.interpreter ? loss_without_record(found, sample) : nullptr;
        }
        if (!found.interpreter) {
            found = find_interpreter<HiddenInterpreter>(frames);
        }
        auto &state = thread.process.image()->runtime_state<State>();
        // The native stack may be cut before it reaches the interpreter.
        const PythonVersion *version =
            found.interpreter ? found.interpreter->version : state.version;
        const auto record = PythonRecord::parse(sample.runtime_frames);
        if (!version) {
            // Without a binary that has CPython, only a code object shows that this is Python.
            const bool has_code =
                record && std::ranges::count(record->frames, 0, &cpython_frame::is_mark) != 0;
            return found.interpreter                  ? &python_is_unknown
                   : !has_code                        ? nullptr
                   : end == PERFATTACH_STACK_COMPLETE ? &python_is_unknown
                                                      : &python_is_inconsistent;
        }
        if (!record || record->header.layout != version->layout ||
            record->header.end == CPYTHON_BROKEN) {
            return &python_is_inconsistent;
        }
        if (std::exchange(state.version, version) != version) {
            state.codes = std::make_shared<CodeObjects>(*version, sample.code_version->image,
                                                        hints_, budget_);
        }
        ProcessMemory memory(thread.process);
        const FrameLoss *loss = nullptr;
        const auto calls = calls_of(*record, *state.codes, memory, loss);
        state.codes->fit();
        found.code.resize(frames.size());
        if (!calls || !merge_python_frames(*calls, found.code, frames, end)) {
            return &python_is_inconsistent;
        }
        // A call that is the leaf may have no frames yet.
        const auto natives = std::ranges::count(found.code, NativeCode::interpreter);
        const bool has_more =
            record->header.end == CPYTHON_WHOLE &&
            natives > std::ssize(*calls) + (found.code[0] == NativeCode::interpreter ? 1 : 0);
        return has_more ? &python_has_other_state : loss;
    }

    // An interpreter that is the leaf may be just starting or ending, and so have no frames.
    const FrameLoss *loss_without_record(const InterpreterInStack &found,
                                         const RawSample &sample) const {
        const bool can_record = hints_ && sample.has_registers();
        const bool is_known = found.interpreter->version != nullptr;
        const auto first = found.code.begin() + (can_record && is_known ? 1 : 0);
        if (std::find(first, found.code.end(), NativeCode::interpreter) == found.code.end()) {
            return nullptr;
        }
        return !is_known               ? &python_is_unknown
               : !can_record           ? &python_needs_bpf
               : sample.is_native_only ? &python_was_new
                                       : &python_is_inconsistent;
    }

    // Returns nullopt if a whole record ends with frames that belong to no call.
    static std::optional<std::vector<InterpreterCall>> calls_of(const PythonRecord &record,
                                                                CodeObjects &codes,
                                                                RemoteMemory &memory,
                                                                const FrameLoss *&loss) {
        std::vector<InterpreterCall> calls(1);
        for (const PythonRecord::RecordedFrame &frame : record.frames) {
            if (frame.is_mark != 0) {
                calls.back().stack_address = frame.address;
                calls.emplace_back();
            } else if (SharedName name = codes.name_of(frame, memory)) {
                loss = name->lines.empty() ? &python_code_is_gone : loss;
                calls.back().frames.push_back(std::move(name));
            }
        }
        if (record.header.end == CPYTHON_WHOLE) {
            if (!calls.back().frames.empty()) {
                return std::nullopt;
            }
            calls.pop_back();
        }
        return calls;
    }

    Budget &budget_;
    const std::shared_ptr<profiler_hints> hints_;
    MissingFrames missing_{"Python"};
};

} // namespace

std::unique_ptr<Runtime> make_cpython_runtime(const RuntimeContext &context) {
    return std::make_unique<CpythonRuntime>(context);
}

} // namespace perfattach
