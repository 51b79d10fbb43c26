// SPDX-License-Identifier: MIT
#pragma once

#include <bitset>
#include <cerrno>
#include <string_view>
#include <utility>
#include <vector>

namespace perfattach {

// Owns a file descriptor.
class Fd {
public:
    Fd() = default;
    // A negative value, such as a failed call's result, owns nothing. The number may change: it is
    // never that of a standard stream, which a host that closed it may still write to or replace.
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

// Holds so many descriptors, to keep their numbers for later. Throws if they cannot be had.
std::vector<Fd> spare_descriptors(size_t count, std::string_view action);

// While it lives, descriptors that other libraries open cannot get a standard stream's number.
class StandardStreamsHeld {
public:
    StandardStreamsHeld();
    StandardStreamsHeld(const StandardStreamsHeld &) = delete;
    ~StandardStreamsHeld();

private:
    std::bitset<3> held_;
};

} // namespace perfattach
