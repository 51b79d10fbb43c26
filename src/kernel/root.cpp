// SPDX-License-Identifier: MIT
#include "kernel/root.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace perfattach {
namespace {

// O_PATH finds a file without opening it, which for a FIFO or device would have effects.
Fd find_in_root(const Fd &root, const std::string &path, FinalSymlink final_symlink) {
    open_how how{};
    how.flags = O_PATH | O_CLOEXEC | (final_symlink == FinalSymlink::refuse ? O_NOFOLLOW : 0);
    how.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS;
    // A rename or mount anywhere on the machine makes the kernel doubt a "..", and say EAGAIN.
    for (int attempt = 0; attempt < 16; attempt++) {
        Fd found(
            static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
        if (found || (errno != EAGAIN && errno != EINTR)) {
            return found;
        }
    }
    return {};
}

} // namespace

Fd open_in_root(const Fd &root, std::string_view path, FinalSymlink final_symlink) {
    const Fd found = root ? find_in_root(root, std::string(path), final_symlink) : Fd();
    struct stat status{};
    if (!found || fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return {};
    }
    // This reopens the very inode that was checked. O_NONBLOCK refuses to wait for a lease.
    const std::string link = "/proc/thread-self/fd/" + std::to_string(found.get());
    return Fd(open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

} // namespace perfattach
