// SPDX-License-Identifier: MIT
#pragma once

#include <string_view>

namespace perfattach::cli {

// A line on stderr that is rewritten in place, and erased at the end. Shown only on a terminal.
class Progress {
public:
    // If a command writes to the same terminal, the line is right-aligned to avoid its output.
    explicit Progress(bool shares_terminal) : at_right_(shares_terminal) {}
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;
    ~Progress();

    static bool is_visible();
    // The text is ASCII, and no shorter than the one before.
    void show(std::string_view text);

private:
    void draw(std::string_view text) const;

    bool at_right_;
    size_t width_ = 0;
};

} // namespace perfattach::cli
