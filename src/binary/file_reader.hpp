// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Reading someone else's file in small pieces. It may be huge, and may shrink at any time.
namespace perfattach {

// 0 for anything but a regular file.
uint64_t file_size(const Fd &file);

// Reads anywhere in a file through a small cache. What cannot be read is zeros.
class FileReader {
public:
    // The descriptor outlives it.
    explicit FileReader(const Fd &file) : fd_(file.get()) {}

    // Returns how many of the bytes the file has.
    size_t read(uint64_t offset, void *out, size_t size);

    template <typename T>
    T get(uint64_t offset) {
        T value{};
        read(offset, &value, sizeof value);
        return value;
    }

    // A number of 4 or 8 bytes.
    uint64_t word(uint64_t offset, size_t size) {
        return size == 8 ? get<uint64_t>(offset) : get<uint32_t>(offset);
    }

    // The NUL-terminated text there, cut at `longest_name`. It is "" if the file ends first.
    std::string text(uint64_t offset);

    static constexpr size_t longest_name = 4096;

private:
    struct Block {
        uint64_t number = UINT64_MAX;
        std::vector<char> bytes;
    };

    // The bytes from the offset to the end of its block.
    std::string_view piece(uint64_t offset);

    int fd_;
    std::array<Block, 61> blocks_;
};

// Visits each line that starts in [from, to) with its offset, until a visit returns false. A line
// is cut at `FileReader::longest_name`.
void for_each_line(const Fd &file, uint64_t from, uint64_t to,
                   const std::function<bool(std::string_view, uint64_t)> &visit);

} // namespace perfattach
