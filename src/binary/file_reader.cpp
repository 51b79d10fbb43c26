// SPDX-License-Identifier: MIT
#include "binary/file_reader.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace perfattach {
namespace {

std::string_view read_at(int fd, uint64_t offset, std::vector<char> &buffer) {
    const ssize_t bytes = retry_if_interrupted(
        [&] { return pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(offset)); });
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(bytes, 0))};
}

} // namespace

uint64_t file_size(const Fd &file) {
    struct stat status{};
    return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

std::string_view FileReader::piece(uint64_t offset) {
    constexpr size_t block_size = 4096;
    const uint64_t number = offset / block_size;
    Block &block = blocks_[number % blocks_.size()];
    if (block.number != number) {
        block.bytes.resize(block_size);
        block.bytes.resize(read_at(fd_, number * block_size, block.bytes).size());
        block.number = number;
    }
    recent_ = {block.bytes.data(), block.bytes.size()};
    recent_offset_ = number * block_size;
    return recent_.substr(std::min<size_t>(offset % block_size, recent_.size()));
}

size_t FileReader::read(uint64_t offset, void *out, size_t size) {
    auto *bytes = static_cast<char *>(out);
    size_t done = 0;
    while (done < size) {
        const size_t copied = piece(offset + done).copy(bytes + done, size - done);
        if (copied == 0) {
            std::fill(bytes + done, bytes + size, 0);
            break;
        }
        done += copied;
    }
    return done;
}

std::string FileReader::text(uint64_t offset) {
    std::string text;
    while (text.size() < longest_name) {
        const auto bytes = piece(offset + text.size()).substr(0, longest_name - text.size());
        if (bytes.empty()) {
            return {};
        }
        const size_t end = bytes.find('\0');
        text += bytes.substr(0, end);
        if (end != std::string_view::npos) {
            break;
        }
    }
    return text;
}

void for_each_line(const Fd &file, uint64_t from, uint64_t to,
                   const std::function<bool(std::string_view, uint64_t)> &visit) {
    std::vector<char> buffer(size_t{32} << 10);
    std::string line;
    uint64_t start = from;
    for (uint64_t at = from; at < to;) {
        std::string_view bytes = read_at(file.get(), at, buffer);
        if (bytes.empty()) {
            break;
        }
        for (;;) {
            const size_t end = bytes.find('\n');
            line += bytes.substr(0, std::min(end, FileReader::longest_name - line.size()));
            if (end == std::string_view::npos) {
                at += bytes.size();
                break;
            }
            at += end + 1;
            if (!visit(line, start) || at >= to) {
                return;
            }
            bytes.remove_prefix(end + 1);
            line.clear();
            start = at;
        }
    }
    if (!line.empty()) {
        visit(line, start);
    }
}

} // namespace perfattach
