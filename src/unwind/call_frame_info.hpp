// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "unwind/rule_cache.hpp"

#include <cstddef>
#include <memory>

namespace perfattach {

// A binary's unwind rules. The rule for an address is computed once, and cached.
class CallFrameInfo {
public:
    // Reads nothing until a rule is requested, and holds at most `memory` bytes. `file` must
    // outlive this object. A file without valid CFI has no rules.
    CallFrameInfo(const Fd &file, size_t memory);
    CallFrameInfo(CallFrameInfo &&other) noexcept;
    ~CallFrameInfo();

    // Returns the rule for a frame that is at `address`, or will return to it. The reference is
    // valid until the next call.
    const FrameRule &rule(uint64_t address, bool is_return) {
        const uint64_t key = (address << 1) | (is_return ? 1 : 0);
        const FrameRule *known = cache_.find(key);
        return known ? *known : compute_rule(key, address, is_return);
    }

    // The same, inferred from the instructions alone, for when the CFI has proved wrong.
    const FrameRule &rule_from_code(uint64_t address, bool is_return);

    // The same from the stack pointer, where the CFI starts from the frame pointer. The frame's
    // size is inferred from the instructions that lead to `address`.
    const FrameRule &rule_without_fp(uint64_t address, bool is_return);
    // Whether `entry` starts the function that contains `address`, or a function that jumps there.
    bool is_entry_of(uint64_t entry, uint64_t address);
    // Whether the call that returns to `return_address` is a direct call of such an entry.
    bool is_call_of(uint64_t return_address, uint64_t address);
    // Returns `address` itself if no CFI covers it.
    uint64_t function_start(uint64_t address);

    // The bytes in use.
    size_t memory() const;
    // Frees that memory. Rules are recomputed on demand.
    void forget();

private:
    class Reader;

    Reader &reader();
    const FrameRule &cache_rule(uint64_t key, FrameRule rule);
    const FrameRule &compute_rule(uint64_t key, uint64_t address, bool is_return);

    const Fd &file_;
    size_t limit_;
    std::unique_ptr<Reader> reader_;
    RuleCache cache_;
};

} // namespace perfattach
