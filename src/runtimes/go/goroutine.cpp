// SPDX-License-Identifier: MIT
// Reading the stack of a goroutine that has called C.
#include "runtimes/go/go.hpp"
#include "runtimes/go/labels.hpp"

namespace perfattach {
namespace {

// What runtime.asmcgocall leaves on the thread's stack, as bpf/profiler/go.h describes it.
struct CgoCall {
    uint64_t goroutine; // the address of its g
    uint64_t depth;     // from the top of its stack
};

std::optional<CgoCall> find_cgo_call(const UserState &state, uint64_t sp) {
    constexpr uint64_t deepest = 1 << 30;
    const StackCopy stack({state.registers[reg::sp] - state.red_zone, state.stack});
    for (const uint64_t offset : {0, 40}) {
        const CgoCall call{stack.word(sp + offset + (on_arm64 ? 0 : 8)).value_or(0),
                           stack.word(sp + offset + (on_arm64 ? 8 : 0)).value_or(0)};
        if (call.depth != 0 && call.depth % 8 == 0 && call.depth < deepest &&
            call.goroutine > UINT16_MAX) {
            return call;
        }
    }
    return std::nullopt;
}

class GoroutineStack final : public OtherStack {
public:
    // `function` is the C function that Go has called, with the stack pointer `sp`.
    GoroutineStack(const SampledThread &thread, CgoCall call, uint64_t sp, uint64_t function)
        : thread_(thread), call_(call), sp_(sp), function_(function) {}

    SwitchPoint point() const override {
        return {thread_.sample.pid, function_, call_.depth, call_.goroutine};
    }

    std::optional<UserState> read(size_t most_bytes) override {
        const auto first_record = record_in_call();
        if (!first_record || !is_running()) {
            return std::nullopt;
        }
        words_.resize(std::min<uint64_t>(most_bytes, call_.depth + 16) / sizeof(uint64_t));
        words_.resize(thread_.process.read_words(*first_record, words_));
        const StackCopy stack({*first_record, std::as_bytes(std::span(words_))});
        chain_.clear();
        for (uint64_t record = *first_record;
             stack.holds(record, 16) && chain_.size() < max_user_frames;
             record = stack.word(record).value_or(0)) {
            chain_.push_back(stack.word(record + 8).value_or(0));
        }
        UserState state = thread_.sample.user;
        // Pass no frame record, as the stack may have moved since the sample.
        state.managed = {sp_, std::nullopt, chain_};
        constexpr uint64_t first_argument = on_arm64 ? 32 : 16;
        return record_in_call() == first_record && is_running() &&
                       leads_to_function(stack.word(*first_record + first_argument).value_or(0))
                   ? std::optional(state)
                   : std::nullopt;
    }

private:
    bool is_running() const { return thread_.process.is_running(thread_.sample.tid); }

    // While a goroutine is in C, its saved stack pointer is the one from the call, and its
    // syscallsp is set; Go 1.25 moved that field down a word. The first field of its m is the g of
    // the thread's stack.
    std::optional<uint64_t> record_in_call() const {
        constexpr uint64_t largest_frame = 256;
        std::array<uint64_t, 15> g{};
        std::array<uint64_t, 1> m{};
        std::array<uint64_t, 2> thread_stack{};
        thread_.process.read_words(call_.goroutine, g);
        thread_.process.read_words(g[6], m);
        thread_.process.read_words(m[0], thread_stack);
        const uint64_t record = g[1] - call_.depth - (on_arm64 ? 8 : 0);
        const bool is_in_call =
            (g[13] - record < largest_frame || g[14] - record < largest_frame) &&
            g[7] == g[1] - call_.depth && g[0] < record;
        return is_in_call && thread_stack[0] <= sp_ && sp_ <= thread_stack[1]
                   ? std::optional(record)
                   : std::nullopt;
    }

    bool leads_to_function(uint64_t entry) const {
        const auto called = thread_.code.find(entry);
        const auto sampled = thread_.code.find(function_);
        return called && sampled && sampled->rules && called->rules == sampled->rules &&
               sampled->rules->is_entry_of(called->address, sampled->address);
    }

    const SampledThread &thread_;
    CgoCall call_;
    uint64_t sp_;
    uint64_t function_;
    std::vector<uint64_t> words_;
    std::vector<uint64_t> chain_;
};

class GoRuntime final : public Runtime {
public:
    explicit GoRuntime(const RuntimeContext &context) : labels_(context) {}

    void prepare(ProcessFiles &process) override { labels_.prepare(process); }

    void annotate(const SampledThread &thread, std::span<const Frame> frames,
                  Annotations &annotations) override {
        labels_.annotate(thread, frames, annotations);
    }

    std::unique_ptr<OtherStack> find_managed_stack(const SampledThread &thread,
                                                   std::span<const RawFrame> frames,
                                                   StackSwitch cut_at) override {
        const RawFrame &in_c = frames[frames.size() - 2];
        const uint64_t address = in_c.address - (in_c.is_return ? 1 : 0);
        const auto code = thread.code.find(address);
        const auto call = find_cgo_call(thread.sample.user, cut_at.sp);
        if (!code || !code->rules || !call) {
            return nullptr;
        }
        const uint64_t function =
            address - code->address + code->rules->function_start(code->address);
        return std::make_unique<GoroutineStack>(thread, *call, cut_at.sp, function);
    }

private:
    GoLabels labels_;
};

} // namespace

std::unique_ptr<Runtime> make_go_runtime(const RuntimeContext &context) {
    return std::make_unique<GoRuntime>(context);
}

} // namespace perfattach
