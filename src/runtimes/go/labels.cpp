// SPDX-License-Identifier: MIT
#include "runtimes/go/labels.hpp"

#include "binary/binary.hpp"
#include "kernel/clock.hpp"
#include "runtimes/go/go.hpp"
#include "stream/record_reader.hpp"

#include <fcntl.h>

#include <bit>

namespace perfattach {
namespace {

constexpr LabelLoss go_needs_bpf{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "those of a Go program's pprof.Do need the BPF source, on a kernel where that copies stacks"};
constexpr LabelLoss go_is_unknown{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "their program was built by an unknown version of Go; those from 1.19 to 1.27 are known"};
constexpr LabelLoss go_was_new{EAGAIN, PERFATTACH_REASON_GAP,
                               "they were the first of a Go program, which had yet to be read"};
constexpr LabelLoss go_is_unreadable{
    E2BIG, PERFATTACH_REASON_LIMIT,
    "their goroutine had more than 16 labels or 3 KiB of them, or they were paged out"};

constexpr LabelLoss go_is_forbidden{EACCES, PERFATTACH_REASON_PERMISSION,
                                    "their Go program may not be traced; grant CAP_SYS_PTRACE"};
constexpr LabelLoss go_is_hidden{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "their goroutine could not be found: C code hid it, or the kernel was moving its memory"};

Fd open_program(ProcessFiles &process) {
    return Fd(open(process.path("exe").c_str(), O_RDONLY | O_CLOEXEC));
}

} // namespace

std::optional<LabelSet>
decode_go_labels(std::span<const uint64_t> words,
                 const std::function<bool(uint64_t address, std::string &text)> &read_constant) {
    RecordReader reader(std::as_bytes(words));
    const auto count = reader.next<uint64_t>();
    if (count > PROFILER_GO_LABELS) {
        return std::nullopt;
    }
    std::vector<std::string> texts(2 * count);
    for (std::string &text : texts) {
        const auto header = reader.next<profiler_go_string>();
        const std::span<const std::byte> bytes = reader.bytes((uint64_t{header.size} + 7) / 8 * 8);
        if (reader.overran()) {
            return std::nullopt;
        }
        text.assign(reinterpret_cast<const char *>(bytes.data()), header.size);
        if (header.is_copied == 0 && !text.empty() && !read_constant(header.address, text)) {
            return std::nullopt;
        }
    }
    std::vector<LabelSet::Label> labels(count);
    for (size_t i = 0; i < count; i++) {
        labels[i] = {texts[2 * i], texts[(2 * i) + 1]};
    }
    return LabelSet(std::move(labels));
}

void GoLabels::prepare(ProcessFiles &process) {
    if (State state; is_wanted_ && hints_) {
        read_program(process, state);
    }
}

void GoLabels::annotate(const SampledThread &thread, std::span<const Frame> frames,
                        Annotations &annotations) {
    using Kind = GoLabelLayout::Kind;
    if (!is_wanted_) {
        return;
    }
    auto &state = thread.process.image()->runtime_state<State>();
    if (!std::exchange(state.has_read_program, true)) {
        read_program(thread.process, state);
    }
    if (state.layout.kind == Kind::none) {
        read_go_file(frames, state);
    }
    if (!thread.sample.runtime_labels.empty()) {
        decode(thread, state, annotations);
        return;
    }
    // A hint may have been replaced by another process's, or made in the middle of an exec.
    if (thread.sample.time > state.hinted_at + (state.is_forbidden ? second : 0)) {
        hint_for(thread.process, state);
    }
    if (state.layout.kind != Kind::none && annotations.labels.empty()) {
        annotations.loss = state.layout.kind != Kind::known ? &go_is_unknown
                           : !hints_                        ? &go_needs_bpf
                           : state.is_forbidden             ? &go_is_forbidden
                                                            : &go_was_new;
    }
}

void GoLabels::decode(const SampledThread &thread, State &state, Annotations &annotations) {
    const RawSample &sample = thread.sample;
    pid_t &go_thread = state.go_threads[sample.tid % state.go_threads.size()];
    // A thread that C has started has no goroutine, and so no labels to lose.
    if (sample.runtime_labels.front() == static_cast<uint64_t>(PROFILER_GO_NO_THREAD)) {
        annotations.loss = go_thread == sample.tid ? &go_is_hidden : annotations.loss;
        return;
    }
    go_thread = sample.tid;
    // Unlike the heap, a constant is still the same now. Reading it also makes it resident.
    const auto read_constant = [&](uint64_t address, std::string &text) {
        const uint64_t offset = address - state.bias - state.layout.constants_start;
        return offset < state.layout.constants_size &&
               thread.process.read_memory(
                   address, {reinterpret_cast<uint8_t *>(text.data()), text.size()}) == text.size();
    };
    if (const auto labels = decode_go_labels(sample.runtime_labels, read_constant); !labels) {
        annotations.loss = &go_is_unreadable;
    } else if (!labels->empty()) {
        annotations.labels = labels->with(annotations.labels);
    }
}

void GoLabels::read_program(ProcessFiles &process, State &state) {
    const Fd program = open_program(process);
    state.layout = layout_of(program);
    state.program = FileStamp::of(program).inode;
    hint_for(process, state);
}

// The Go code may be in a library, the program may have been started through the dynamic loader,
// or procfs may not have shown it.
void GoLabels::read_go_file(std::span<const Frame> frames, State &state) {
    for (const Frame &frame : frames) {
        const Binary *file = frame.source ? frame.source->as_binary() : nullptr;
        if (file && file->runtime() == &go_format()) {
            if (std::exchange(state.last_go_file, file) != file) {
                state.layout = layout_of(file->fd());
                state.bias = frame.code_address() - frame.place.address;
            }
            return;
        }
    }
}

void GoLabels::hint_for(ProcessFiles &process, State &state) {
    if (state.layout.kind != GoLabelLayout::Kind::known || !hints_) {
        return;
    }
    const pid_t pid = process.image()->pid;
    const TaskStat stat = process.stat_of(process.thread());
    const uint64_t stack = stat.number(TaskStat::stack_start);
    // To whoever may not trace the process, procfs shows its code at address 1.
    state.is_forbidden = stat.number(TaskStat::code_end) == 1;
    if (!state.last_go_file) {
        state.bias = stat.number(TaskStat::code_start) - state.layout.code_start;
    }
    state.layout.hint.process = profiler_process_mark(pid, stack, stat.number(TaskStat::code_end));
    // After an exec, that mark would be another program's.
    if (stack != 0 && FileStamp::of(open_program(process)).inode == state.program) {
        give_hint(pid, state.layout.hint);
    }
    state.hinted_at = monotonic_now();
}

GoLabelLayout GoLabels::layout_of(const Fd &program) {
    if (!program) {
        return {};
    }
    const FileStamp stamp = FileStamp::of(program);
    const std::array key{stamp.device, stamp.inode, stamp.size,
                         static_cast<uint64_t>(stamp.changed)};
    std::unique_lock lock(mutex_);
    if (const auto known = layouts_.find(key); known != layouts_.end()) {
        return known->second;
    }
    lock.unlock();
    const GoLabelLayout layout = find_go_label_layout(ElfFile(program));
    lock.lock();
    if (constexpr size_t most_files = 256; layouts_.size() == most_files) {
        layouts_.clear();
    }
    return layouts_[key] = layout;
}

// Nothing removes the hint of a process that has ended, so a full row is overwritten in turn.
void GoLabels::give_hint(pid_t pid, profiler_go_hint hint) {
    const std::lock_guard lock(mutex_);
    const std::span ways(hints_->go[pid % PROFILER_RECENT]);
    const auto word = std::bit_cast<__u64>(hint);
    const auto way =
        std::ranges::find_if(ways, [&](__u64 each) { return each == 0 || each == word; });
    std::atomic_ref(way != ways.end() ? *way : ways[next_way_++ % ways.size()]).store(word);
}

} // namespace perfattach
