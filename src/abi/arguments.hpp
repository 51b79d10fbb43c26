// SPDX-License-Identifier: MIT
#pragma once

#include "base/out_array.hpp"

// Checks callers' arguments, and converts structs of other ABI versions.
namespace perfattach {

// No struct of ours will grow to this, so a larger size is a mistake.
inline constexpr size_t largest_struct = 4096;

[[noreturn]] void refuse_null(const char *name);
[[noreturn]] void refuse_size(const char *name, size_t size, size_t ours);
void refuse_unknown_flags(uint32_t flags, uint32_t known);

template <typename T>
T &require(T *pointer, const char *name) {
    if (!pointer) [[unlikely]] {
        refuse_null(name);
    }
    return *pointer;
}

// Copies a caller's struct, which may be shorter than ours, or longer if the extra bytes are zero.
void copy_in(const char *name, const void *theirs, size_t size, void *ours, size_t our_size);

// Copies options into the current struct. They grow by multiples of 8 bytes on every architecture.
template <typename Options>
Options copy_options(const Options *theirs) {
    static_assert(sizeof(Options) % 8 == 0);
    Options ours{};
    if (theirs) {
        copy_in("opts->size", theirs, theirs->size, &ours, sizeof ours);
    }
    return ours;
}

// `least` is the smallest element size allowed: it covers the fields needed to interpret a result.
template <typename T>
OutArray<T> out_array(const char *name, T *first, size_t capacity, size_t size, size_t least = 8) {
    // A caller with nothing to fetch may have allocated nothing.
    if (!first && capacity > 0) [[unlikely]] {
        refuse_null(name);
    }
    if (size != sizeof(T) && (size < least || size > largest_struct || size % alignof(T) != 0))
        [[unlikely]] {
        refuse_size("the element size", size, sizeof(T));
    }
    return {first, capacity, size};
}

template <typename T>
OutArray<T> room_for(size_t count, const char *name, T *first, size_t capacity, size_t size) {
    auto out = out_array(name, first, capacity, size);
    out.require(count);
    return out;
}

} // namespace perfattach
