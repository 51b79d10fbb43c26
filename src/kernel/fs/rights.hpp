// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <sys/stat.h>

#include <compare>
#include <vector>

namespace perfattach {

// The credentials for opening a file. We check them ourselves, because a thread that assumed
// another user's ids would make the host undumpable, or let that user send it signals.
struct Rights {
    static constexpr uid_t nobody = UINT32_MAX;

    uid_t user = nobody;
    std::vector<gid_t> groups;
    bool reads_everything = false;

    static Rights all() { return {.reads_everything = true}; }
    // From a task's status file. Capabilities count only if they are in our user namespace.
    static Rights of(std::string_view status, bool trust_capabilities);

    // Checks the mode and the ACL. `access` is R_OK or X_OK, and `file` may be O_PATH.
    bool allow(const Fd &file, const struct stat &status, int access) const;

    bool operator==(const Rights &) const = default;
};

} // namespace perfattach
