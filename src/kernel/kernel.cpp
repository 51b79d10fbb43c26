// SPDX-License-Identifier: MIT
#include "kernel/kernel.hpp"

#include <fmt/format.h>

#include <sys/ioctl.h>

namespace perfattach {

Kernel::Kernel(std::string sysfs, std::string procfs)
    : sysfs_(std::move(sysfs)), procfs_(std::move(procfs)) {}

const Kernel &Kernel::real() {
    // Never destroyed: the host may exit while its other threads still use their sets.
    static const Kernel *const kernel = new Kernel("/sys", "/proc");
    return *kernel;
}

std::string Kernel::sys(std::string_view path) const {
    return fmt::format("{}/{}", sysfs_, path);
}

std::string Kernel::proc(std::string_view path) const {
    return fmt::format("{}/{}", procfs_, path);
}

Opened Kernel::open_event(const perf_event_attr &attr, Place place, int leader) const {
    // The kernel writes its own size back when it finds ours too large.
    struct {
        perf_event_attr attr;
        uint64_t next_field;
    } extended{attr, 0};
    perf_event_attr &sized = extended.attr;
    sized.size = sizeof sized;
    if (&config3_of(sized) == &sized.sig_data && !sized.sigtrap && sized.sig_data != 0) {
        extended.next_field = std::exchange(sized.sig_data, 0);
        sized.size = sizeof extended;
    }
    // A CPU that is coming online accepts an event, but does not install it. On Linux 6.12, closing
    // such an event that was opened enabled stops that CPU counting cgroups, for all processes.
    // Enabling it after the open is safe.
    const bool enables_later = (place.flags & PERF_FLAG_PID_CGROUP) != 0 && !attr.disabled;
    if (enables_later) {
        sized.disabled = 1;
        sized.enable_on_exec = 1; // makes Arm check that its group fits
    }
    for (;;) {
        const long fd = syscall(SYS_perf_event_open, &extended, place.pid, place.cpu, leader,
                                place.flags | PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0) {
            Fd event(static_cast<int>(fd));
            const int code = enables_later ? control(event.get(), PERF_EVENT_IOC_ENABLE, 0) : 0;
            return {code == 0 ? std::move(event) : Fd(), code};
        }
        // A signal can interrupt the wait for a target that is in exec.
        if (errno != EINTR) {
            return {Fd(), errno};
        }
    }
}

int Kernel::control(int event, unsigned long request, unsigned long argument) const {
    return ioctl(event, request, argument) == 0 ? 0 : errno;
}

perf_event_attr dummy_attr() {
    perf_event_attr attr{};
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.disabled = 1;
    attr.exclude_kernel = 1;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attr;
}

bool events_count_losses(const Kernel &kernel) {
    perf_event_attr attr = dummy_attr();
    attr.read_format |= format_lost;
    return kernel.open_event(attr, {}, -1).error != EINVAL;
}

bool can_inherit_to_threads_only(const Kernel &kernel) {
    perf_event_attr attr = dummy_attr();
    attr.inherit = attr.inherit_thread = 1;
    return kernel.open_event(attr, {}, -1).error != EINVAL;
}

} // namespace perfattach
