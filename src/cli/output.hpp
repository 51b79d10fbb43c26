// SPDX-License-Identifier: MIT
#pragma once

#include "fd.hpp"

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

    void write(std::string_view bytes);

private:
    Fd checked(int fd) const;
    [[noreturn]] void fail() const;

    Fd fd_;
    std::string name_;
    std::string unused_new_file_;
    bool holds_old_contents_ = false;
};

} // namespace perfattach::cli
