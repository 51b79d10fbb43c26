// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>
#include <string_view>
#include <utility>
#include <vector>

namespace perfattach {

// Owns a file descriptor.
class Fd {
public:
    Fd() = default;
    // A negative `fd`, such as a failed call's result, owns nothing. Descriptors 0 to 2 are moved
    // to a higher number, as a host that closed a standard stream may still write to it or replace
    // it.
    explicit Fd(int fd);
    Fd(Fd &&other) noexcept : fd_(other.release()) {}
    Fd &operator=(Fd other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd();

    static Fd duplicate(int fd);

    explicit operator bool() const { return fd_ >= 0; }
    int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }

private:
    int fd_ = -1;
};

// Repeats a system call for as long as signals interrupt it.
template <typename Call>
auto retry_if_interrupted(Call call) {
    for (;;) {
        if (const auto result = call(); result >= 0 || errno != EINTR) {
            return result;
        }
    }
}

// The soft limit on the numbers in a table of file descriptors.
size_t descriptor_limit();

// Opens `count` placeholder file descriptors, to reserve them for later. Throws on failure.
std::vector<Fd> spare_descriptors(size_t count, std::string_view action);

} // namespace perfattach
