// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "unwind/rule_cache.hpp"

#include <cstddef>
#include <memory>

namespace perfattach {

// A binary's unwind rules. The rule for an address is worked out once, and cached.
class CallFrameInfo {
public:
    // It reads nothing until a rule is asked for, and nothing that would take it past `memory`
    // bytes. The file outlives it. A file without sound CFI simply has no rules.
    CallFrameInfo(const Fd &file, size_t memory);
    CallFrameInfo(CallFrameInfo &&other) noexcept;
    ~CallFrameInfo();

    // The rule for a frame that is at an address, or that will return to it. It lasts until the
    // next call.
    const FrameRule &rule(uint64_t address, bool is_return) {
        const uint64_t key = (address << 1) | (is_return ? 1 : 0);
        const FrameRule *known = cache_.find(key);
        return known ? *known : learn(key, address, is_return);
    }

    // The same from the instructions alone, for where the CFI has proved wrong.
    const FrameRule &rule_from_code(uint64_t address, bool is_return);

    // Whether `entry` starts the function that has `address` in it, or one that jumps there.
    bool is_entry_of(uint64_t entry, uint64_t address);
    // Whether the call that returns to `return_address` is a direct one to such an entry.
    bool is_call_of(uint64_t return_address, uint64_t address);
    // The address itself where there is no CFI.
    uint64_t function_start(uint64_t address);

    // The bytes that it holds now.
    size_t memory() const;
    // Gives them all back. Rules are worked out again as they are needed.
    void forget();

private:
    class Reader;

    Reader &reader();
    const FrameRule &remember(uint64_t key, FrameRule rule);
    const FrameRule &learn(uint64_t key, uint64_t address, bool is_return);

    const Fd &file_;
    size_t limit_;
    std::unique_ptr<Reader> reader_;
    RuleCache cache_;
};

} // namespace perfattach
