// SPDX-License-Identifier: MIT
#include "cli/common/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace perfattach::cli {

Progress::~Progress() {
    if (width_ > 0) {
        draw("");
    }
}

bool Progress::is_visible() {
    const char *const terminal = std::getenv("TERM");
    // A background job must not draw over the foreground job.
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && terminal &&
           terminal != std::string_view("dumb");
}

void Progress::show(std::string_view text) {
    if (is_visible()) {
        width_ = text.size();
        draw(text);
    }
}

// Saves the cursor, moves, erases to the end of the line, writes, and puts the cursor back.
void Progress::draw(std::string_view text) const {
    const std::string move = at_right_ ? fmt::format("\x1b[999C\x1b[{}D", width_) : "\r";
    (void)std::fputs(fmt::format("\0337{}\x1b[K{}\0338", move, text).c_str(), stderr);
}

} // namespace perfattach::cli
