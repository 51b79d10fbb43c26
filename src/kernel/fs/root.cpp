// SPDX-License-Identifier: MIT
#include "kernel/fs/root.hpp"

#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace perfattach {
namespace {

// Returns false if ".." is not the directory that the walk came from, as the current one may then
// have been moved out of the root.
bool enter(std::vector<struct stat> &directories, std::string_view name,
           const struct stat &status) {
    if (name != "..") {
        directories.push_back(status);
        return true;
    }
    directories.pop_back();
    return status.st_dev == directories.back().st_dev && status.st_ino == directories.back().st_ino;
}

bool prepend_target(const Fd &symlink, std::string &path) {
    std::array<char, PATH_MAX> target;
    const ssize_t bytes = readlinkat(symlink.get(), "", target.data(), target.size());
    if (bytes > 0) {
        path.insert(0, std::string(target.data(), bytes) + (path.empty() ? "" : "/"));
    }
    return bytes > 0;
}

bool stays_in_place(std::string_view name, bool is_at_root) {
    return name.empty() || name == "." || (name == ".." && is_at_root);
}

} // namespace

// The kernel can confine a lookup to a root, but only with our own credentials, so this walks the
// path itself.
Fd find_in_root(const Fd &root, std::string_view path, const Rights &rights,
                FinalSymlink final_symlink) {
    constexpr int most_symlinks = 40;
    constexpr int most_steps = 1024;
    Fd at(openat(root.get(), ".", O_PATH | O_CLOEXEC));
    std::vector<struct stat> directories(1); // from the root to `at`
    if (!at || fstat(at.get(), directories.data()) != 0) {
        return {};
    }
    int symlinks = 0;
    std::string rest(path);
    for (int steps = 0; !rest.empty(); steps++) {
        const Halves halves = cut(rest, '/');
        const std::string name(halves.before);
        rest = std::string(halves.after);
        if (stays_in_place(name, directories.size() == 1)) {
            continue;
        }
        if (steps > most_steps || !rights.allow(at, directories.back(), X_OK)) {
            errno = EACCES;
            return {};
        }
        Fd next(openat(at.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        struct stat status{};
        if (!next || fstat(next.get(), &status) != 0) {
            return {};
        }
        if (S_ISLNK(status.st_mode)) {
            const bool is_refused = rest.empty() && final_symlink == FinalSymlink::refuse;
            if (is_refused || ++symlinks > most_symlinks || !prepend_target(next, rest)) {
                return {};
            }
            if (rest.starts_with('/')) {
                directories.resize(1);
                at = Fd(openat(root.get(), ".", O_PATH | O_CLOEXEC));
            }
            continue;
        }
        if (!enter(directories, name, status)) {
            return {};
        }
        at = std::move(next);
    }
    return at;
}

Fd open_found(const Fd &found, const Rights &rights) {
    struct stat status{};
    if (!found || fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        !rights.allow(found, status, R_OK)) {
        return {};
    }
    // This reopens the inode that was checked. O_NONBLOCK avoids waiting for a lease.
    return Fd(open(link_to(found).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

} // namespace perfattach
