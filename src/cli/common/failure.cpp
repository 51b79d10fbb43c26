// SPDX-License-Identifier: MIT
#include "cli/common/failure.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace perfattach::cli {
namespace {

// An error that would occur on any machine is a usage error.
int status_for(uint32_t reason) {
    switch (reason) {
    case PERFATTACH_REASON_INVALID_ARGUMENT:
    case PERFATTACH_REASON_LIMIT:
    case PERFATTACH_REASON_SYNTAX:
    case PERFATTACH_REASON_UNKNOWN_EVENT:
    case PERFATTACH_REASON_BAD_CPU:
        return exit_usage;
    default:
        return exit_failure;
    }
}

} // namespace

LibraryFailure::LibraryFailure(const perfattach_error &error)
    : Failure(error.message, status_for(error.reason)), reason_(error.reason) {}

void fail_with_errno(std::string_view what) {
    throw Failure(fmt::format("{}: {}", what, std::strerror(errno)));
}

void tell(std::string_view message) {
    std::string text = "perfattach: ";
    for (const std::string &line : nonempty_pieces(message, '\n')) {
        text += escaped(line) + '\n';
    }
    (void)std::fputs(text.c_str(), stderr);
}

} // namespace perfattach::cli
