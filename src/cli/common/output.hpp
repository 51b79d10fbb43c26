// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace perfattach::cli {

// Where results go. A file is opened at once, so that a bad path fails before any work, but it
// keeps its old contents until the first commit() has all of the new ones in place.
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
    // If it is stdout, or an alias such as /dev/stdout, sends a later command's stdout to stderr.
    void divert_stdout() const;

    void write(std::string_view bytes);
    // Passes the file descriptor to `writer`, which returns 0 or a negative errno.
    void write_with(const std::function<int(int fd)> &writer);
    // Marks the end of a complete result. Later writes to a file are appended.
    void commit();

private:
    int target() const { return (pending_contents_ ? pending_contents_ : fd_).get(); }
    Fd checked(int fd) const;
    [[noreturn]] void fail() const;

    Fd fd_;
    std::string name_;
    std::string path_;
    bool is_unused_new_file_ = false;
    // A memfd that buffers writes to a regular file until the first commit.
    Fd pending_contents_;
};

} // namespace perfattach::cli
