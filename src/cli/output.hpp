// SPDX-License-Identifier: MIT
#pragma once

#include "fd.hpp"

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace perfattach::cli {

// Where results go. A file is opened at once, so that a bad one is found before any work, but it
// keeps what it held until the first write.
class Output {
public:
    // With no path, writes to `stream`. The path "-" is stdout.
    explicit Output(const std::optional<std::string> &path = {}, int stream = STDOUT_FILENO);
    Output(const Output &) = delete;
    Output &operator=(const Output &) = delete;
    ~Output();

    bool is_terminal() const { return isatty(fd_.get()) == 1; }
    // The height of its terminal.
    size_t terminal_lines() const;
    // By any name, such as /dev/stdout.
    bool is_stdout() const;

    void write(std::string_view bytes);
    // Lets `writer` write to the descriptor. It returns 0, or a negative errno.
    void write_with(const std::function<int(int fd)> &writer);

private:
    void drop_old_contents();
    Fd checked(int fd) const;
    [[noreturn]] void fail() const;

    Fd fd_;
    std::string name_;
    std::string unused_new_file_;
    bool holds_old_contents_ = false;
};

} // namespace perfattach::cli
