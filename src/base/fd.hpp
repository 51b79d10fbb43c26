// SPDX-License-Identifier: MIT
#pragma once

#include <utility>

namespace perfattach {

// Owns a file descriptor.
class Fd {
public:
    Fd() = default;
    // A negative value, such as a failed call's result, owns nothing.
    explicit Fd(int fd) : fd_(fd) {}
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

} // namespace perfattach
