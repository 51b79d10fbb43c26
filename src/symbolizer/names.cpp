// SPDX-License-Identifier: MIT
#include "symbolizer/names.hpp"

#include <unistd.h>

namespace perfattach {

NameRequest NameRequest::from(const perfattach_name_opts &opts,
                              std::span<const uint64_t> addresses) {
    if (opts.space > PERFATTACH_ADDRESSES_KERNEL) {
        throw invalid_argument("unknown address space {}", opts.space);
    }
    const bool is_file = opts.space == PERFATTACH_ADDRESSES_FILE_OFFSETS ||
                         opts.space == PERFATTACH_ADDRESSES_FILE_VIRTUAL;
    if (is_file != (opts.path != nullptr)) {
        throw invalid_argument("the addresses of a file need its path, and no others take one");
    }
    if (opts.pid < 0 || (opts.pid != 0 && opts.space != PERFATTACH_ADDRESSES_PROCESS)) {
        throw invalid_argument(
            "pid {} is negative, or is given for addresses that are no process's", opts.pid);
    }
    if (addresses.size() > PERFATTACH_SYMBOLIZER_MAX_ADDRESSES) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "there are {} addresses, and one call takes at most {}", addresses.size(),
                    PERFATTACH_SYMBOLIZER_MAX_ADDRESSES);
    }
    return {static_cast<perfattach_address_space>(opts.space),
            opts.flags,
            opts.pid != 0 ? opts.pid : getpid(),
            is_file ? opts.path : "",
            {addresses.begin(), addresses.end()}};
}

bool NameRequest::is_in_kernel(size_t index) const {
    return space == PERFATTACH_ADDRESSES_KERNEL ||
           (space == PERFATTACH_ADDRESSES_PROCESS && static_cast<int64_t>(addresses[index]) < 0);
}

uint64_t NameRequest::code_address(size_t index) const {
    const bool is_return = (flags & PERFATTACH_NAME_RETURNS) != 0 ||
                           ((flags & PERFATTACH_NAME_STACK) != 0 && index > 0 &&
                            is_in_kernel(index) == is_in_kernel(index - 1));
    return addresses[index] - (is_return && addresses[index] != 0 ? 1 : 0);
}

} // namespace perfattach
