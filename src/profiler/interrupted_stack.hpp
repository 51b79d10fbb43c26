// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// The stack of the code that a signal interrupted, when the handler runs on an alternate stack.
class InterruptedStack final : public OtherStack {
public:
    // The code was interrupted at `address`, with the stack pointer `sp`.
    InterruptedStack(const SampledThread &thread, uint64_t address, uint64_t sp)
        : thread_(thread), address_(address), sp_(sp) {}

    SwitchPoint point() const override { return {thread_.sample.pid, address_, sp_, sp_}; }

    std::optional<UserState> read(size_t most_bytes) override {
        ProcessFiles &process = thread_.process;
        if (!process.is_running(thread_.sample.tid)) {
            return std::nullopt;
        }
        words_.resize(most_bytes / sizeof(uint64_t));
        words_.resize(process.read_words(sp_, words_));
        UserState state = thread_.sample.user;
        state.interrupted = {sp_, std::as_bytes(std::span(words_))};
        return process.is_running(thread_.sample.tid) ? std::optional(state) : std::nullopt;
    }

private:
    const SampledThread &thread_;
    uint64_t address_;
    uint64_t sp_;
    std::vector<uint64_t> words_;
};

} // namespace perfattach
