// SPDX-License-Identifier: MIT
#include "kernel/fs/files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>

namespace perfattach {
namespace {

void throw_unless_absent(std::string_view path) {
    const int code = errno;
    if (code != ENOENT && code != ESRCH && code != ENOTDIR && code != ENODEV) {
        throw system_error(code, "read " + quote(path));
    }
}

Fd open_if_present(int directory, const char *path, int flags) {
    Fd file(openat(directory, path, flags | O_RDONLY | O_CLOEXEC));
    if (!file) {
        throw_unless_absent(path);
    }
    return file;
}

std::optional<size_t> read_some(const Fd &file, std::string_view path, std::span<char> buffer) {
    const ssize_t bytes =
        retry_if_interrupted([&] { return read(file.get(), buffer.data(), buffer.size()); });
    if (bytes < 0) {
        throw_unless_absent(path);
        return std::nullopt;
    }
    return bytes;
}

} // namespace

// With 64-bit file offsets, the C library's dirent has the kernel's layout.
static_assert(offsetof(dirent, d_name) == 19);

const dirent *DirectoryReader::next() {
    if (at_ == size_ && directory_) {
        const long bytes =
            syscall(SYS_getdents64, directory_.get(), buffer_.data(), buffer_.size());
        if (bytes < 0) {
            throw_unless_absent(path_);
        }
        at_ = 0;
        size_ = std::max(bytes, 0L);
    }
    if (at_ == size_) {
        return nullptr;
    }
    const auto *entry = reinterpret_cast<const dirent *>(&buffer_[at_]);
    at_ += entry->d_reclen;
    return entry;
}

Fd open_directory(const std::string &path) {
    return open_if_present(AT_FDCWD, path.c_str(), O_DIRECTORY);
}

std::optional<std::string> read_text(const std::string &path) {
    const Fd file = open_if_present(AT_FDCWD, path.c_str(), 0);
    if (!file) {
        return std::nullopt;
    }
    std::string text;
    std::array<char, 4096> buffer;
    while (const auto bytes = read_some(file, path, buffer)) {
        if (*bytes == 0) {
            return std::string(trim(text));
        }
        text.append(buffer.data(), *bytes);
    }
    return std::nullopt;
}

std::optional<long> read_integer(const std::string &path) {
    std::array<char, 32> buffer;
    const std::string_view text = read_into(AT_FDCWD, path.c_str(), buffer).value_or("");
    long value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
        return std::nullopt;
    }
    return value;
}

std::optional<std::string_view> read_into(int directory, const char *path, std::span<char> buffer) {
    const Fd file = open_if_present(directory, path, 0);
    const auto bytes = file ? read_some(file, path, buffer) : std::nullopt;
    if (!bytes) {
        return std::nullopt;
    }
    return trim({buffer.data(), *bytes});
}

std::vector<std::string> list_directory(const std::string &path) {
    std::vector<std::string> names;
    const Fd directory = open_directory(path);
    for (DirectoryReader reader(directory, path); const dirent *entry = reader.next();) {
        if (entry->d_name[0] != '.') {
            names.emplace_back(entry->d_name);
        }
    }
    return names;
}

std::vector<Subdirectory> list_subdirectories(const Fd &directory, const std::string &path) {
    std::vector<Subdirectory> subdirectories;
    for (DirectoryReader reader(directory, path); const dirent *entry = reader.next();) {
        const std::string_view name = entry->d_name;
        if (entry->d_type == DT_DIR && name != "." && name != "..") {
            subdirectories.push_back({std::string(name), entry->d_ino});
        }
    }
    return subdirectories;
}

bool exists(const std::string &path) {
    return static_cast<bool>(open_if_present(AT_FDCWD, path.c_str(), O_PATH));
}

uint64_t inode_of(const std::string &path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::optional<std::string> read_link(const std::string &path) {
    std::array<char, PATH_MAX> buffer;
    const ssize_t bytes = readlink(path.c_str(), buffer.data(), buffer.size());
    if (bytes < 0) {
        throw_unless_absent(path);
        return std::nullopt;
    }
    return std::string(buffer.data(), bytes);
}

std::string link_to(const Fd &file) {
    return "/proc/thread-self/fd/" + std::to_string(file.get());
}

bool is_plain_name(std::string_view name) {
    return !name.empty() && name.size() <= NAME_MAX && name.front() != '.' &&
           name.find('/') == std::string_view::npos;
}

} // namespace perfattach
