// SPDX-License-Identifier: MIT
#include "kernel/files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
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

Fd open_if_present(int folder, const char *path, int flags) {
    Fd file(openat(folder, path, flags | O_RDONLY | O_CLOEXEC));
    if (!file) {
        throw_unless_absent(path);
    }
    return file;
}

std::optional<size_t> read_some(const Fd &file, std::string_view path, std::span<char> buffer) {
    const ssize_t bytes = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()));
    if (bytes < 0) {
        throw_unless_absent(path);
        return std::nullopt;
    }
    return bytes;
}

void for_each_entry(const Fd &folder, std::string_view path, auto visit) {
    alignas(dirent64) std::array<char, 8192> buffer;
    while (folder) {
        const ssize_t bytes = getdents64(folder.get(), buffer.data(), buffer.size());
        if (bytes < 0) {
            throw_unless_absent(path);
        }
        if (bytes <= 0) {
            return;
        }
        for (ssize_t at = 0; at < bytes;) {
            const auto &entry = reinterpret_cast<const dirent64 &>(buffer[at]);
            visit(entry);
            at += entry.d_reclen;
        }
    }
}

} // namespace

Fd open_folder(const std::string &path) {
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
    if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) {
        return std::nullopt;
    }
    return value;
}

std::optional<std::string_view> read_into(int folder, const char *path, std::span<char> buffer) {
    const Fd file = open_if_present(folder, path, 0);
    const auto bytes = file ? read_some(file, path, buffer) : std::nullopt;
    if (!bytes) {
        return std::nullopt;
    }
    return trim({buffer.data(), *bytes});
}

std::vector<std::string> list_folder(const std::string &path) {
    std::vector<std::string> names;
    for_each_entry(open_folder(path), path, [&](const dirent64 &entry) {
        if (entry.d_name[0] != '.') {
            names.emplace_back(entry.d_name);
        }
    });
    return names;
}

std::vector<Subfolder> list_subfolders(const Fd &folder, const std::string &path) {
    std::vector<Subfolder> subfolders;
    for_each_entry(folder, path, [&](const dirent64 &entry) {
        const std::string_view name = entry.d_name;
        if (entry.d_type == DT_DIR && name != "." && name != "..") {
            subfolders.push_back({std::string(name), entry.d_ino});
        }
    });
    return subfolders;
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

bool is_plain_name(std::string_view name) {
    return !name.empty() && name.size() <= NAME_MAX && name.front() != '.' &&
           name.find('/') == std::string_view::npos;
}

} // namespace perfattach
