// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <dirent.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Reading sysfs, procfs and similar files. A missing file or an exited process yields an empty
// result; any other failure throws.
namespace perfattach {

Fd open_directory(const std::string &path);

// The file's text, trimmed.
std::optional<std::string> read_text(const std::string &path);

std::optional<long> read_integer(const std::string &path);

// Reads as much of the file as fits `buffer`, trimmed, without allocating. `path` is relative to
// `directory`, which may be AT_FDCWD.
std::optional<std::string_view> read_into(int directory, const char *path, std::span<char> buffer);

// Reads a directory's entries from its file descriptor's current position. Does not allocate.
class DirectoryReader {
public:
    // The path is for messages.
    DirectoryReader(const Fd &directory, std::string_view path)
        : directory_(directory), path_(path) {}

    // Returns null at the end.
    const dirent *next();

private:
    const Fd &directory_;
    std::string_view path_;
    alignas(dirent) std::array<char, 8192> buffer_;
    size_t at_ = 0;
    size_t size_ = 0;
};

// Returns the names in a directory, in the kernel's order, except those that start with a dot.
std::vector<std::string> list_directory(const std::string &path);

struct Subdirectory {
    std::string name;
    uint64_t inode;
};
// Includes names that start with a dot. The path is for messages.
std::vector<Subdirectory> list_subdirectories(const Fd &directory, const std::string &path);

bool exists(const std::string &path);

// Returns 0 on any failure. The inode number identifies a namespace or a cgroup.
uint64_t inode_of(const std::string &path);

std::optional<std::string> read_link(const std::string &path);

// Returns the procfs path of one of the calling thread's file descriptors.
std::string link_to(const Fd &file);

// Whether a name from a caller can be used as one component of a path.
bool is_plain_name(std::string_view name);

} // namespace perfattach
