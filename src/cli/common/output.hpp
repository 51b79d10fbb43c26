// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace perfattach::cli {

// Where results go. A file is opened at once, so that a bad one is found before any work, but it
// keeps what it held until the first commit has all of the new contents in place.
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
    // Ends a whole result. A file is appended to from then on.
    void commit();

private:
    int target() const { return (draft_ ? draft_ : fd_).get(); }
    Fd checked(int fd) const;
    [[noreturn]] void fail() const;

    Fd fd_;
    std::string name_;
    std::string path_;
    bool is_unused_new_file_ = false;
    Fd draft_; // in memory: what has been written to a regular file before the first commit
};

} // namespace perfattach::cli
