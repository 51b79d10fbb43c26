// SPDX-License-Identifier: MIT
#include "kernel/clock.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/host/identity.hpp"
#include "kernel/host/threads.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace perfattach {

// The file starts with "monotonic SECONDS NANOSECONDS", and the seconds may be negative.
void find_clock_offset() {
    static constinit std::atomic<uint64_t> known_for = 0;
    const uint64_t process = process_number();
    if (known_for == process) {
        return;
    }
    // The file is of the namespace for children, which an unshare() has changed.
    if (inode_of("/proc/self/ns/time") != inode_of("/proc/self/ns/time_for_children")) {
        return;
    }
    std::array<char, 128> buffer;
    std::string_view text = if_readable([&] {
                                return read_into(AT_FDCWD, "/proc/self/timens_offsets", buffer);
                            }).value_or("");
    take_word(text);
    const std::string_view seconds = take_word(text);
    const bool is_negative = seconds.starts_with('-');
    const uint64_t whole =
        parse_digits(seconds.substr(is_negative ? 1 : 0), 10).value_or(0) * second;
    clock_offset = static_cast<int64_t>(parse_digits(take_word(text), 10).value_or(0) +
                                        (is_negative ? -whole : whole));
    known_for = process;
}

void pause_briefly() {
    const NoCancellation no_cancellation;
    const timespec moment{0, 100'000};
    nanosleep(&moment, nullptr);
}

} // namespace perfattach
