// SPDX-License-Identifier: MIT
#include "cli/common/replacement.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace perfattach::cli {
namespace {

bool copy_range(const Fd &from, const Fd &to, off_t start, off_t size) {
    if (lseek(to.get(), start, SEEK_SET) != start) {
        return false;
    }
    for (off_t done = start; done < size;) {
        if (sendfile(to.get(), from.get(), &done, size - done) < 0) {
            return false;
        }
    }
    return fdatasync(to.get()) == 0 || errno == EINVAL;
}

enum class Renaming { done, failed, impossible };

Renaming replace_by_renaming(const std::string &path, Fd &file, const Fd &contents, off_t size) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    std::string temporary_path = real.parent_path() / ".perfattach-XXXXXX";
    struct stat old{};
    // After a rename, hard links and the ACL would stay with the old contents.
    if (error || fstat(file.get(), &old) != 0 || old.st_nlink != 1 ||
        fgetxattr(file.get(), "system.posix_acl_access", nullptr, 0) > 0) {
        return Renaming::impossible;
    }
    Fd fresh(mkostemp(temporary_path.data(), O_CLOEXEC));
    if (!fresh) {
        return errno == ENOSPC || errno == EDQUOT ? Renaming::failed : Renaming::impossible;
    }
    Renaming result = Renaming::impossible;
    if (fchown(fresh.get(), old.st_uid, old.st_gid) == 0 && fchmod(fresh.get(), old.st_mode) == 0) {
        if (!copy_range(contents, fresh, 0, size)) {
            result = Renaming::failed;
        } else if (rename(temporary_path.c_str(), real.c_str()) == 0) {
            file = std::move(fresh);
            return Renaming::done;
        }
    }
    const int code = errno;
    unlink(temporary_path.c_str());
    errno = code;
    return result;
}

// The part beyond the old end is written first, as that write can run out of space.
bool replace_in_place(const Fd &file, const Fd &contents, off_t size) {
    const off_t old_size = lseek(file.get(), 0, SEEK_END);
    if (!copy_range(contents, file, old_size, size)) {
        const int code = errno;
        errno = ftruncate(file.get(), old_size) == 0 ? code : errno;
        return false;
    }
    return copy_range(contents, file, 0, std::min(old_size, size)) &&
           ftruncate(file.get(), size) == 0 && lseek(file.get(), size, SEEK_SET) == size;
}

} // namespace

bool replace_contents(const std::string &path, Fd &file, const Fd &contents) {
    const off_t size = lseek(contents.get(), 0, SEEK_END);
    const Renaming result = replace_by_renaming(path, file, contents, size);
    return result == Renaming::impossible ? replace_in_place(file, contents, size)
                                          : result == Renaming::done;
}

} // namespace perfattach::cli
