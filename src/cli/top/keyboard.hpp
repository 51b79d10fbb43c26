// SPDX-License-Identifier: MIT
#pragma once

#include <termios.h>
#include <unistd.h>

#include <optional>

namespace perfattach::cli {

// While it lives, the terminal on stdin gives each key at once, and does not echo it.
class Keyboard {
public:
    // It does nothing if stdin is no terminal, or belongs to another job.
    explicit Keyboard(bool is_wanted) {
        termios mode{};
        if (is_wanted && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
            tcgetattr(STDIN_FILENO, &mode) == 0) {
            before_ = mode;
            mode.c_lflag &= ~tcflag_t{ICANON | ECHO};
            mode.c_cc[VMIN] = mode.c_cc[VTIME] = 0;
            tcsetattr(STDIN_FILENO, TCSANOW, &mode);
        }
    }
    Keyboard(const Keyboard &) = delete;
    ~Keyboard() {
        if (before_) {
            tcsetattr(STDIN_FILENO, TCSANOW, &*before_);
        }
    }

    // What to wait for, or -1.
    int fd() const { return before_ ? STDIN_FILENO : -1; }

    // A terminal that has hung up says the same.
    bool says_quit() const {
        char key = 0;
        return read(fd(), &key, 1) != 1 || key == 'q' || key == 'Q';
    }

private:
    std::optional<termios> before_;
};

} // namespace perfattach::cli
