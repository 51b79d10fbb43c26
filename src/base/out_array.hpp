// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>

namespace perfattach {

// A caller's array, whose elements may be an older (shorter) or newer (longer) version of T.
template <typename T>
class OutArray {
public:
    OutArray(T *first, size_t capacity, size_t stride)
        : next_(reinterpret_cast<std::byte *>(first)), capacity_(capacity), stride_(stride) {}

    // Call it before the first append, so that a failure leaves the array untouched.
    void require(size_t count) const {
        if (count > capacity_) [[unlikely]] {
            refuse(count, capacity_);
        }
    }

    void append(const T &element) {
        if (stride_ == sizeof element) [[likely]] {
            *reinterpret_cast<T *>(next_) = element;
        } else {
            copy_resized(element, next_, stride_);
        }
        next_ += stride_;
        size_++;
    }

    void append_all(std::span<const T> elements) {
        if (stride_ != sizeof(T) || elements.empty()) {
            std::ranges::for_each(elements, [&](const T &element) { append(element); });
            return;
        }
        std::memcpy(next_, elements.data(), elements.size_bytes());
        next_ += elements.size_bytes();
        size_ += static_cast<int>(elements.size());
    }

    // Appends `count` elements, up to `most`, which `fill` writes to the pointer that it gets. For
    // a hot loop: append() builds each element on the stack first.
    template <size_t most>
    void append_filled(size_t count, const auto &fill) {
        if (stride_ == sizeof(T)) [[likely]] {
            fill(reinterpret_cast<T *>(next_));
            next_ += count * sizeof(T);
            size_ += static_cast<int>(count);
            return;
        }
        std::array<T, most> elements;
        fill(elements.data());
        append_all({elements.data(), count});
    }

    int size() const { return size_; }

private:
    [[noreturn, gnu::noinline]] static void refuse(size_t count, size_t capacity) {
        throw Error(ERANGE, PERFATTACH_REASON_CAPACITY,
                    "the result has {} elements, but the array's capacity is {}; pass a larger one",
                    count, capacity);
    }

    [[gnu::noinline]] static void copy_resized(T element, std::byte *to, size_t size) {
        std::memset(to, 0, size);
        std::memcpy(to, &element, std::min(size, sizeof element));
    }

    std::byte *next_;
    size_t capacity_;
    size_t stride_;
    int size_ = 0;
};

} // namespace perfattach
