// SPDX-License-Identifier: MIT
// How the command fails: one message, and an exit status.
#pragma once

#include <perfattach/perfattach.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace perfattach::cli {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_cannot_run = 126;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_signal_base = 128;

// main() prints the message, if there is one, and exits with the status.
class Failure : public std::runtime_error {
public:
    explicit Failure(const std::string &message, int status = exit_failure)
        : std::runtime_error(message), status_(status) {}
    int status() const { return status_; }

private:
    int status_;
};

class LibraryFailure : public Failure {
public:
    explicit LibraryFailure(const perfattach_error &error);
    uint32_t reason() const { return reason_; }

private:
    uint32_t reason_;
};

// Throws "WHAT: " and the text of errno.
[[noreturn]] void fail_with_errno(std::string_view what);

// Calls a library function with a perfattach_error as its last argument, and throws on failure.
template <typename Function, typename... Arguments>
size_t call(Function function, Arguments... arguments) {
    perfattach_error error;
    const int result = function(arguments..., &error);
    if (result < 0) {
        throw LibraryFailure(error);
    }
    return static_cast<size_t>(result);
}

// Writes a diagnostic to stderr, prefixed with the command's name.
void tell(std::string_view message);

} // namespace perfattach::cli
