// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "kernel/host/identity.hpp"

namespace perfattach {

// Keeps a file open in such a way that its owner can close it for forked children too.
//
// A child that inherits a BPF link keeps its program attached, and perf links cannot be detached.
// So the file waits as an unread message in a socket, and not in the descriptor table. Children
// share the socket, and when the owner discards the message, the file's last reference goes.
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
