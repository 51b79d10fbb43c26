// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/remote_memory.hpp"
#include "unwind/code_file.hpp"

namespace perfattach {

// The machine code in one range of a process, read a window at a time.
class RemoteCode final : public CodeSource {
public:
    RemoteCode(RemoteMemory &memory, uint64_t start, uint64_t end)
        : memory_(memory), start_(start), end_(end) {}

    const uint8_t *code_at(uint64_t address) override {
        if (address < start_ || address >= end_) {
            return nullptr;
        }
        if (address - window_start_ >= window_size_) {
            const uint64_t before = std::min<uint64_t>(address - start_, margin);
            const uint64_t wanted = before + std::min<uint64_t>(end_ - address, reach + margin);
            window_ = {};
            const size_t size = memory_.read_some(
                address - before, std::span(window_).subspan(margin - before, wanted));
            window_start_ = address;
            window_size_ = size == wanted ? reach : 0;
        }
        return window_size_ != 0 ? &window_[margin + (address - window_start_)] : nullptr;
    }

    bool is_managed() const override { return false; }

private:
    static constexpr size_t reach = 256;

    RemoteMemory &memory_;
    uint64_t start_;
    uint64_t end_;
    uint64_t window_start_ = 0;
    uint64_t window_size_ = 0;
    std::array<uint8_t, reach + (2 * margin)> window_{};
};

} // namespace perfattach
