// SPDX-License-Identifier: MIT
#pragma once

#include <perfattach/error.h>

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace perfattach {

// The exception that every layer throws. The message says what failed, why, and the remedy.
class Error : public std::runtime_error {
public:
    template <typename... Args>
    Error(int code, perfattach_reason reason, fmt::format_string<Args...> text, Args &&...args)
        : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)), code_(code),
          reason_(reason) {}

    int code() const { return code_; }
    perfattach_reason reason() const { return reason_; }
    int cpu() const { return cpu_; }
    int event() const { return event_; }
    // Whether file descriptors or memory ran out, so the request itself may be valid.
    bool is_shortage() const {
        return reason_ == PERFATTACH_REASON_FD_LIMIT || reason_ == PERFATTACH_REASON_NO_MEMORY;
    }

    Error on_cpu(int cpu) const;
    Error on_event(size_t event) const;
    // The same error, with "context: " before its message.
    Error within(std::string_view context) const;

private:
    int code_;
    perfattach_reason reason_;
    int cpu_ = -1;
    int event_ = -1;
};

template <typename... Args>
Error invalid_argument(fmt::format_string<Args...> text, Args &&...args) {
    return {EINVAL, PERFATTACH_REASON_INVALID_ARGUMENT, text, std::forward<Args>(args)...};
}

template <typename... Args>
Error syntax_error(fmt::format_string<Args...> text, Args &&...args) {
    return {EINVAL, PERFATTACH_REASON_SYNTAX, text, std::forward<Args>(args)...};
}

inline Error not_honoured(std::string_view why) {
    return {EOPNOTSUPP, PERFATTACH_REASON_NOT_HONOURED, "{}", why};
}

// Returns "cannot ACTION: errno's text", for a failure with no more specific explanation.
Error system_error(int code, std::string_view action);

std::string errno_text(int code);

// Returns read()'s result, or a default value if it throws Error. For optional information.
template <typename Read>
auto if_readable(Read read) -> decltype(read()) {
    try {
        return read();
    } catch (const Error &) {
        return {};
    }
}

} // namespace perfattach
