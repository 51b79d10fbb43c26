// SPDX-License-Identifier: MIT
#include "abi/arguments.hpp"

#include <span>

namespace perfattach {

void refuse_null(const char *name) {
    throw invalid_argument("{} is NULL", name);
}

void refuse_size(const char *name, size_t size, size_t ours) {
    throw invalid_argument("{} is {}; set it to the size of the struct, which is {} here", name,
                           size, ours);
}

void refuse_unknown_flags(uint32_t flags, uint32_t known) {
    if (flags & ~known) {
        throw invalid_argument("unknown flags {:#x}; they may need a newer libperfattach",
                               flags & ~known);
    }
}

void copy_in(const char *name, const void *theirs, size_t size, void *ours, size_t our_size) {
    if (size == 0 || size > largest_struct || size % 8 != 0) {
        refuse_size(name, size, our_size);
    }
    const std::span bytes(static_cast<const unsigned char *>(theirs), size);
    const size_t known = std::min(size, our_size);
    if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
        throw Error(E2BIG, PERFATTACH_REASON_INVALID_ARGUMENT,
                    "{} is {}, and bytes beyond the {} that this library knows are set; zero the "
                    "struct first, or install a newer libperfattach",
                    name, size, our_size);
    }
    std::memcpy(ours, theirs, known);
}

} // namespace perfattach
