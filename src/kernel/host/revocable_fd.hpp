// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "kernel/host/identity.hpp"

namespace perfattach {

// Keeps a file open so that its owner can close it for forked children too.
//
// A child that inherits a BPF link keeps its program attached, and perf links cannot be detached.
// So the file is held as an unread message in a socket, not as a file descriptor. Children share
// the socket, so discarding the message drops the file's last reference.
class RevocableFd {
public:
    explicit RevocableFd(Fd file);
    RevocableFd(const RevocableFd &) = delete;
    ~RevocableFd();

private:
    ProcessMark owner_;
    Fd socket_;
};

} // namespace perfattach
