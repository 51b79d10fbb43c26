// SPDX-License-Identifier: MIT
#pragma once

#include <string_view>

namespace perfattach {

// Writes all the bytes to a caller's file descriptor, waiting if it is non-blocking. A closed pipe
// or the file size limit throws, and the SIGPIPE or SIGXFSZ never reaches the host.
void write_all(int fd, std::string_view bytes);

} // namespace perfattach
