// SPDX-License-Identifier: MIT
#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <span>
#include <string>
#include <utility>

namespace perfattach {

// Reads a record from front to back. Past the end it returns zeros, and sets overran().
class RecordReader {
public:
    explicit RecordReader(std::span<const std::byte> bytes) : rest_(bytes) {}

    bool is_at_end() const { return rest_.empty(); }
    bool overran() const { return overran_; }

    std::span<const std::byte> bytes(uint64_t count) {
        if (count > rest_.size()) {
            overran_ = true;
            return rest_ = {};
        }
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }

    template <typename T>
    T next() {
        T value{};
        std::ranges::copy(bytes(sizeof value), reinterpret_cast<std::byte *>(&value));
        return value;
    }

    std::span<const uint64_t> words(uint64_t count) {
        const auto raw = bytes(std::min<uint64_t>(count, UINT32_MAX) * sizeof(uint64_t));
        return {reinterpret_cast<const uint64_t *>(raw.data()), raw.size() / sizeof(uint64_t)};
    }

    // Reads a NUL-padded string that fills the rest of the record.
    std::string text() {
        const auto raw = bytes(rest_.size());
        const std::string_view padded(reinterpret_cast<const char *>(raw.data()), raw.size());
        return std::string(padded.substr(0, padded.find('\0')));
    }

private:
    std::span<const std::byte> rest_;
    bool overran_ = false;
};

// The clock that BPF programs read, so that records and samples of all sources can be merged.
inline void use_monotonic_clock(perf_event_attr &attr) {
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
}

} // namespace perfattach
