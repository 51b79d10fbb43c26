// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Reading an untrusted file in small pieces. It may be huge, and may shrink at any time.
namespace perfattach {

// Returns 0 for anything but a regular file.
uint64_t file_size(const Fd &file);

// Random access to a file through a small cache. Unreadable bytes read as zeros.
class FileReader {
public:
    // `file` must outlive this object.
    explicit FileReader(const Fd &file) : fd_(file.get()) {}

    // Returns how many bytes came from the file. The rest are zeroed.
    size_t read(uint64_t offset, void *out, size_t size);

    template <typename T>
    T get(uint64_t offset) {
        T value{};
        if (offset - recent_offset_ < recent_.size() &&
            recent_.size() - (offset - recent_offset_) >= sizeof value) {
            std::memcpy(&value, recent_.data() + (offset - recent_offset_), sizeof value);
        } else {
            read(offset, &value, sizeof value);
        }
        return value;
    }

    // A number of 4 or 8 bytes.
    uint64_t word(uint64_t offset, size_t size) {
        return size == 8 ? get<uint64_t>(offset) : get<uint32_t>(offset);
    }

    // Returns the NUL-terminated string, truncated to `longest_name`, or "" if the file ends first.
    std::string text(uint64_t offset);

    // The most that its cache takes.
    static constexpr size_t memory = size_t{256} << 10;
    static constexpr size_t longest_name = 4096;

private:
    struct Block {
        uint64_t number = UINT64_MAX;
        std::vector<char> bytes;
    };

    // The bytes from the offset to the end of its block.
    std::string_view piece(uint64_t offset);

    int fd_;
    std::string_view recent_; // the block that was used last
    uint64_t recent_offset_ = 0;
    std::array<Block, 61> blocks_;
};

// Calls `visit` with each line that starts in [from, to) and its offset, until `visit` returns
// false. Lines are truncated to `FileReader::longest_name`.
void for_each_line(const Fd &file, uint64_t from, uint64_t to,
                   const std::function<bool(std::string_view, uint64_t)> &visit);

} // namespace perfattach
