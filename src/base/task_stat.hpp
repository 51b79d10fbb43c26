// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace perfattach {

// The text of a task's stat file in procfs. It is empty if the task has gone.
class TaskStat {
public:
    // Numbered as in proc(5).
    enum Field : uint8_t {
        state = 3,
        flags = 9,
        childrens_faults = 11,
        user_time = 14,
        system_time = 15,
        childrens_user_time = 16,
        childrens_system_time = 17,
        start_time = 22,
        code_start = 26,
        code_end = 27,
        stack_start = 28,
    };

    // Bits of `flags`.
    static constexpr uint64_t forked_without_exec = 0x40;
    static constexpr uint64_t randomized = 0x400000;

    explicit TaskStat(std::string text) : text_(std::move(text)) {}

    bool empty() const { return text_.empty(); }
    // "" and 0 if the task has gone.
    std::string_view text(Field field) const;
    uint64_t number(Field field) const;

private:
    std::string text_;
};

} // namespace perfattach
