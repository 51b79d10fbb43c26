// SPDX-License-Identifier: MIT
#include "kernel/version.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <sys/utsname.h>

#include <charconv>

namespace perfattach {
namespace {

using Version = std::array<unsigned, 3>;

Version parse_version(std::string_view text) {
    Version version{};
    const char *at = text.data();
    const char *const end = at + text.size();
    for (unsigned &part : version) {
        at = std::from_chars(at, end, part).ptr;
        if (at == end || *at != '.') {
            break;
        }
        at++;
    }
    return version;
}

// Debian's release is "6.1.0-18-amd64" whatever the patch level. Its build has the package's
// version, such as "Debian 6.1.76-1" or, with an epoch, "Debian 1:6.1.73-1+rpt1".
Version upstream_version(const KernelVersion &kernel) {
    constexpr std::string_view debian = " Debian ";
    const size_t at = kernel.build.find(debian);
    if (at == std::string::npos) {
        return parse_version(kernel.release);
    }
    std::string_view rest = std::string_view(kernel.build).substr(at + debian.size());
    const Halves epoch = cut(take_word(rest), ':');
    return parse_version(epoch.found ? epoch.after : epoch.before);
}

} // namespace

KernelVersion KernelVersion::running() {
    utsname names{};
    if (uname(&names) != 0) {
        throw system_error(errno, "find the kernel's version");
    }
    return {names.release, names.version};
}

bool KernelVersion::is_supported() const {
    return parse_version(release) >= oldest_kernel;
}

// Linux 5.10 does not have this bug, and there an event of the root cgroup pauses.
bool KernelVersion::may_stop_counting_cgroups() const {
    return upstream_version(*this) >= Version{6, 1, 0};
}

bool KernelVersion::can_read_visited_tasks() const {
    return upstream_version(*this) >= Version{5, 18, 0};
}

// From 5.13 the kernel forgets the thread before it would write the record. Earlier, nothing
// serializes the records of threads that exit at once.
bool KernelVersion::reports_exit_counts() const {
    return upstream_version(*this) >= Version{6, 19, 0};
}

bool KernelVersion::schedules_hardware_apart() const {
    return upstream_version(*this) < Version{6, 2, 0};
}

// From 5.19 on, hardened usercopy takes a lock that the interrupted code may hold.
bool KernelVersion::may_hang_on_user_reads() const {
    const Version version = upstream_version(*this);
    // An older number proves nothing where a vendor has backported later kernels, as in the 5.14 of
    // RHEL 9 and SLES 15. Below 5.15, only such a kernel could load our programs at all.
    const bool is_backported =
        version < Version{5, 15, 0} || release.find(".el") != std::string::npos;
    if (version < Version{5, 19, 0}) {
        return is_backported;
    }
    return version < Version{6, 1, 36} ||
           (version >= Version{6, 2, 0} && version < Version{6, 3, 10});
}

} // namespace perfattach
