// SPDX-License-Identifier: MIT
#include "profiler/other_stack.hpp"

namespace perfattach {
namespace {

size_t read_words(ProcessFiles &process, uint64_t address, std::span<uint64_t> words) {
    return process.read_memory(address,
                               {reinterpret_cast<uint8_t *>(words.data()), words.size_bytes()}) /
           sizeof(uint64_t);
}

} // namespace

// bpf/goroutine.h describes what runtime.asmcgocall leaves on the thread's stack.
OtherStack::OtherStack(const Sample &sample, std::span<const RawFrame> frames, StackSwitch at,
                       CodeMap &code)
    : sample_(sample), at_(at), code_(code), code_address_(frames.back().address) {
    if (!at.is_go) {
        position_ = at.sp;
        return;
    }
    const RawFrame in_c = frames[frames.size() - 2];
    const uint64_t address = in_c.address - (in_c.is_return ? 1 : 0);
    const auto found = code.find(address);
    if (!found || !found->rules) {
        return;
    }
    code_address_ = address - found->address + found->rules->function_start(found->address);
    const UserState &state = sample.user;
    constexpr uint64_t deepest = 1 << 30;
    const StackCopy stack({state.registers[reg::sp] - state.red_zone, state.stack});
    for (const uint64_t offset : {0, 40}) {
        const uint64_t depth = stack.word(at.sp + offset + (on_arm64 ? 8 : 0)).value_or(0);
        const uint64_t goroutine = stack.word(at.sp + offset + (on_arm64 ? 0 : 8)).value_or(0);
        if (position_ == 0 && depth % 8 == 0 && depth < deepest && goroutine > UINT16_MAX) {
            position_ = depth;
            goroutine_ = goroutine;
        }
    }
}

// While a goroutine is in C, its saved stack pointer is the one with which it left, and its
// syscallsp is set; Go 1.25 moved that down a word. Its m starts with the g of the thread's stack.
std::optional<uint64_t> OtherStack::record_in_call(ProcessFiles &process) const {
    constexpr uint64_t largest_frame = 256;
    std::array<uint64_t, 15> g{};
    std::array<uint64_t, 1> m{};
    std::array<uint64_t, 2> thread_stack{};
    read_words(process, goroutine_, g);
    read_words(process, g[6], m);
    read_words(process, m[0], thread_stack);
    const uint64_t record = g[1] - position_ - (on_arm64 ? 8 : 0);
    const bool is_in_call = (g[13] - record < largest_frame || g[14] - record < largest_frame) &&
                            g[7] == g[1] - position_ && g[0] < record;
    return is_in_call && thread_stack[0] <= at_.sp && at_.sp <= thread_stack[1]
               ? std::optional(record)
               : std::nullopt;
}

bool OtherStack::calls_sampled_function(uint64_t entry) const {
    const auto called = code_.find(entry);
    const auto sampled = code_.find(code_address_);
    return called && sampled && sampled->rules && called->rules == sampled->rules &&
           sampled->rules->is_entry_of(called->address, sampled->address);
}

// Calls that wait are seldom sampled, but most reads would find them.
std::optional<UserState> OtherStack::read(ProcessFiles &process, size_t most_bytes) {
    UserState state = sample_.user;
    const auto start = at_.is_go ? record_in_call(process) : position_;
    if (!start || !process.is_running(sample_.tid)) {
        return std::nullopt;
    }
    words_.resize(std::min<uint64_t>(most_bytes, position_ + 16) / sizeof(uint64_t));
    words_.resize(read_words(process, *start, words_));
    const StackPiece piece{*start, std::as_bytes(std::span(words_))};
    if (!at_.is_go) {
        state.interrupted = piece;
        return process.is_running(sample_.tid) ? std::optional(state) : std::nullopt;
    }
    const StackCopy stack(piece);
    chain_.clear();
    for (uint64_t record = *start; stack.holds(record, 16) && chain_.size() < max_user_frames;
         record = stack.word(record).value_or(0)) {
        chain_.push_back(stack.word(record + 8).value_or(0));
    }
    // The stack may have moved since the sample.
    state.goroutine = {at_.sp, std::nullopt, chain_};
    constexpr uint64_t first_argument = on_arm64 ? 32 : 16;
    return record_in_call(process) == start && process.is_running(sample_.tid) &&
                   calls_sampled_function(stack.word(*start + first_argument).value_or(0))
               ? std::optional(state)
               : std::nullopt;
}

} // namespace perfattach
