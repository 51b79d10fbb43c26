// SPDX-License-Identifier: MIT
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <string_view>

namespace perfattach {

// Buffers small writes, and passes them on in large chunks.
class Output {
public:
    using Drain = std::function<void(std::string_view)>;

    explicit Output(Drain drain) : drain_(std::move(drain)) {}

    void write(std::string_view bytes) {
        buffer_ += bytes;
        flush_if_full();
    }

    template <typename... Args>
    void print(fmt::format_string<Args...> text, Args &&...args) {
        buffer_ += fmt::format(text, std::forward<Args>(args)...);
        flush_if_full();
    }

    void flush() {
        drain_(buffer_);
        buffer_.clear();
    }

private:
    void flush_if_full() {
        if (buffer_.size() >= piece_size) {
            flush();
        }
    }

    static constexpr size_t piece_size = size_t{64} * 1024;

    Drain drain_;
    std::string buffer_;
};

} // namespace perfattach
