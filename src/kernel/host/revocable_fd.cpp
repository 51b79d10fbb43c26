// SPDX-License-Identifier: MIT
#include "kernel/host/revocable_fd.hpp"

#include "base/error.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace perfattach {

RevocableFd::RevocableFd(Fd file) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw system_error(errno, "make a socket pair");
    }
    socket_ = Fd(ends[0]);
    const Fd sender(ends[1]);

    const int fd = file.get();
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
    msghdr message{};
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    auto *rights = reinterpret_cast<cmsghdr *>(control.data());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    if (sendmsg(sender.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        throw system_error(errno, "pass a descriptor to a socket");
    }
}

RevocableFd::~RevocableFd() {
    if (owner_.matches()) {
        recv(socket_.get(), nullptr, 0, MSG_DONTWAIT);
    }
}

} // namespace perfattach
