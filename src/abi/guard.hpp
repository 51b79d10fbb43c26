// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/host/threads.hpp"
#include "kernel/kernel.hpp"

namespace perfattach {

// The running kernel, for a call that opens something. Throws if it is too old.
const Kernel &supported_kernel();

// Describes an error to the caller, and returns its negative errno.
int report(const Error &error, perfattach_error *out) noexcept;

// Returns whether there was an error.
inline bool report_if_any(const std::optional<Error> &error, perfattach_error *out) noexcept {
    return error && report(*error, out) != 0;
}

// Reports the exception that is being handled, whatever it is.
int report_exception(perfattach_error *out) noexcept;

// Turns any exception into a return code. The body must reach no cancellation point.
template <typename Body>
[[gnu::always_inline]] inline int guard_uncancellable(perfattach_error *error, Body body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return 0;
        } else {
            return static_cast<int>(body());
        }
    } catch (...) {
        return report_exception(error);
    }
}

// Runs the body of an exported function.
template <typename Body>
int guard(perfattach_error *error, Body body) noexcept {
    const NoCancellation no_cancellation;
    return guard_uncancellable(error, body);
}

} // namespace perfattach
