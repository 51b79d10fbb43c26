// SPDX-License-Identifier: MIT
#include "base/error.hpp"

#include "base/fd.hpp"

#include <system_error>

namespace perfattach {

Error Error::on_cpu(int cpu) const {
    Error copy = *this;
    copy.cpu_ = cpu;
    return copy;
}

Error Error::on_event(size_t event) const {
    Error copy = *this;
    copy.event_ = static_cast<int>(event);
    return copy;
}

Error Error::within(std::string_view context) const {
    Error wider(code_, reason_, "{}: {}", context, what());
    wider.cpu_ = cpu_;
    wider.event_ = event_;
    return wider;
}

Error system_error(int code, std::string_view action) {
    const auto error = [&](perfattach_reason reason, std::string_view cause) {
        return Error(code, reason, "cannot {}: {}", action, cause);
    };
    switch (code) {
    case EMFILE:
        return error(PERFATTACH_REASON_FD_LIMIT,
                     fmt::format("the process has reached its limit of {} descriptors; raise "
                                 "RLIMIT_NOFILE (ulimit -n)",
                                 descriptor_limit()));
    case ENFILE:
        return error(PERFATTACH_REASON_FD_LIMIT, "the system is out of files; raise fs.file-max");
    case ENOMEM:
        return error(PERFATTACH_REASON_NO_MEMORY, "out of memory");
    case EACCES:
    case EPERM:
        return error(PERFATTACH_REASON_PERMISSION, errno_text(code));
    default:
        return error(PERFATTACH_REASON_SYSTEM, errno_text(code));
    }
}

std::string errno_text(int code) {
    return std::generic_category().message(code);
}

} // namespace perfattach
