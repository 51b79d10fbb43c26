// SPDX-License-Identifier: MIT
#include "kernel/perf/refusal.hpp"

#include "kernel/cgroup/hierarchy.hpp"
#include "kernel/cpus.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/perf/pmu.hpp"
#include "kernel/perf/privileges.hpp"

namespace perfattach {
namespace {

constexpr int instruction_not_supported = 524; // the kernel's own ENOTSUPP

Error no_perf_events(int code) {
    return {code, PERFATTACH_REASON_OLD_KERNEL,
            "this kernel or sandbox has no perf events, as in gVisor; run on a Linux kernel built "
            "with CONFIG_PERF_EVENTS"};
}

// Diagnoses one failed perf_event_open.
class Refusal {
public:
    Refusal(const Kernel &kernel, const perf_event_attr &attr, Place place, int code)
        : kernel_(kernel), attr_(attr), place_(place), code_(code) {}

    Error explain() const {
        switch (code_) {
        case EACCES:
        case EPERM:
        case ENOSYS:
            return forbidden();
        case ENOENT:
        case ENODEV:
        case EOPNOTSUPP:
        case EINVAL:
        case EILSEQ:
            return rejected();
        case instruction_not_supported:
            return {EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                    "the kernel cannot probe the instruction there; give an offset past it"};
        case ESRCH:
            return because(PERFATTACH_REASON_NO_TARGET, "the target has exited");
        case ENOSPC:
            return because(PERFATTACH_REASON_BUSY,
                           "all hardware breakpoint slots are taken; use fewer breakpoints");
        case EBUSY:
            return because(PERFATTACH_REASON_BUSY,
                           "another user has the PMU to itself; try again when it is done");
        case E2BIG:
            return because(PERFATTACH_REASON_OLD_KERNEL,
                           "this kernel does not know a field that the event sets; clear it");
        case EOVERFLOW:
            return because(
                PERFATTACH_REASON_LIMIT,
                "sample_max_stack is above the limit; raise kernel.perf_event_max_stack");
        default:
            return system_error(code_, "open a perf event");
        }
    }

private:
    Error because(perfattach_reason reason, std::string_view text) const {
        return {code_, reason, "{}", text};
    }

    int error_of(const perf_event_attr &attr, Place place) const {
        return kernel_.open_event(attr, place, -1).error;
    }

    bool is_on_pmu(std::string_view name) const {
        const auto pmu = Pmu::find(kernel_, name);
        return pmu && pmu->type() == attr_.type;
    }

    Error forbidden() const {
        const Privileges privileges(kernel_);
        const std::string obstacle = obstacle_for(privileges);
        // The kernel checks the flags first, so any errno but EINVAL means the call was
        // intercepted.
        const bool reached_kernel = error_of(dummy_attr(), {0, -1, ~0UL}) == EINVAL;
        if (!reached_kernel && privileges.is_filtered()) {
            return because(PERFATTACH_REASON_SECCOMP,
                           "a seccomp filter blocks perf_event_open; allow it in the container's "
                           "or service's profile" +
                               (obstacle.empty() ? "" : ". Also, " + obstacle));
        }
        if (code_ == ENOSYS) {
            return no_perf_events(code_);
        }
        return because(PERFATTACH_REASON_PERMISSION,
                       !obstacle.empty() ? obstacle
                                         : "the kernel refuses although kernel.perf_event_paranoid "
                                           "and the capabilities allow it; check SELinux, AppArmor "
                                           "and lockdown");
    }

    // The strictest requirement is checked first, so that one remedy is enough.
    std::string obstacle_for(const Privileges &privileges) const {
        if (is_on_pmu("uprobe")) {
            return privileges.why_no_admin("a uprobe");
        }
        if (attr_.type == PERF_TYPE_BREAKPOINT && static_cast<int64_t>(attr_.bp_addr) < 0) {
            return privileges.why_no_admin("a breakpoint in the kernel");
        }
        if (is_on_pmu("kprobe")) {
            return privileges.why_no_perfmon("a kprobe");
        }
        if (place_.is_task() && is_access_denied()) {
            return privileges.why_no_perfmon("counting another user's or an undumpable process");
        }
        return privileges.why_refused(attr_, place_);
    }

    // procfs applies the same access check to this link as perf_event_open does to the task.
    bool is_access_denied() const {
        try {
            read_link(kernel_.proc(fmt::format("{}/cwd", place_.pid)));
            return false;
        } catch (const Error &) {
            return true;
        }
    }

    Error rejected() const {
        if (code_ == ENODEV && !has_perf_events(kernel_)) {
            return no_perf_events(code_);
        }
        const bool is_hardware = attr_.type == PERF_TYPE_HARDWARE ||
                                 attr_.type == PERF_TYPE_HW_CACHE || attr_.type == PERF_TYPE_RAW;
        if (const auto rate = read_integer(kernel_.proc("sys/kernel/perf_event_max_sample_rate"));
            code_ == EINVAL && attr_.freq && rate &&
            attr_.sample_freq > static_cast<uint64_t>(*rate)) {
            return {code_, PERFATTACH_REASON_SAMPLE_RATE,
                    "{} Hz is above the kernel's limit of {} Hz, which it lowers by itself under "
                    "load; ask for less, or raise kernel.perf_event_max_sample_rate",
                    attr_.sample_freq, *rate};
        }
        if (const auto scope = explain_bad_scope()) {
            return *scope;
        }
        if (code_ == ENOENT && is_on_pmu("kprobe")) {
            return because(PERFATTACH_REASON_UNKNOWN_EVENT,
                           "the kernel has no such function; see /proc/kallsyms");
        }
        if (is_hardware && Pmu::cores(kernel_).empty()) {
            return because(
                PERFATTACH_REASON_NO_PMU,
                "this machine has no hardware PMU, as is usual in a virtual machine; use "
                "cpu-clock, or have the hypervisor pass the PMU through");
        }
        return because(PERFATTACH_REASON_UNSUPPORTED, why_the_pmu_refuses());
    }

    // Returns an error if the cgroup or inherit_thread is refused even for a dummy event.
    std::optional<Error> explain_bad_scope() const {
        if ((place_.flags & PERF_FLAG_PID_CGROUP) != 0 && error_of(dummy_attr(), place_) == code_) {
            return because(PERFATTACH_REASON_NO_TARGET, why_the_cgroup_is_refused());
        }
        if (attr_.inherit && (attr_.sample_type & PERF_SAMPLE_READ) != 0 && code_ == EINVAL) {
            perf_event_attr reads = dummy_attr();
            reads.inherit = 1;
            reads.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
            if (error_of(reads, place_) == EINVAL) {
                return because(PERFATTACH_REASON_OLD_KERNEL,
                               "the samples of a process can carry counts only from Linux 6.12 on; "
                               "use the thread, cgroup or system scope");
            }
        }
        if (attr_.inherit_thread && !can_inherit_to_threads_only(kernel_)) {
            return because(PERFATTACH_REASON_OLD_KERNEL,
                           "telling a process's threads from its children needs Linux 5.13, or "
                           "CONFIG_PROC_CHILDREN; count the children too");
        }
        return std::nullopt;
    }

    std::string why_the_cgroup_is_refused() const {
        const CgroupHierarchy hierarchy = cgroup_hierarchies(kernel_).front();
        if (hierarchy.is_v1()) {
            return "the cgroup is gone, or is not in " + hierarchy.description() +
                   "; give a cgroup of that one";
        }
        return "the cgroup is gone, or its hierarchy lacks the perf_event controller; give a "
               "cgroup2 path. Where no init system has enabled a controller yet, write +pids to "
               "the root's cgroup.subtree_control";
    }

    std::string why_the_pmu_refuses() const {
        perf_event_attr plain = attr_;
        plain.disabled = 1;
        plain.freq = plain.precise_ip = 0;
        plain.sample_period = 0;
        if (attr_.sample_period != 0 && error_of(plain, place_) == 0) {
            return "its PMU can count it but not sample it this way; sample cpu-clock instead";
        }
        plain.exclude_user = plain.exclude_kernel = plain.exclude_hv = plain.exclude_idle = 0;
        plain.exclude_host = plain.exclude_guest = 0;
        if (error_of(plain, place_) == 0) {
            return "its PMU does not take these modifiers; leave them out";
        }
        if (attr_.type == PERF_TYPE_BREAKPOINT) {
            return "the CPU cannot watch this address, length and access; align the address to the "
                   "length, and use w or rw for data";
        }
        if (is_on_pmu("kprobe")) {
            return "the kernel does not let this place be probed; try the start of another "
                   "function";
        }
        return fmt::format("this machine cannot count it ({}); 'perfattach list' shows what it can",
                           errno_text(code_));
    }

    const Kernel &kernel_;
    perf_event_attr attr_;
    Place place_;
    int code_;
};

} // namespace

Error explain_refusal(const Kernel &kernel, const perf_event_attr &attr, Place place, int code) {
    return Refusal(kernel, attr, place, code).explain();
}

void require_supported(const Kernel &kernel, const KernelVersion &version) {
    if (version.is_supported()) {
        return;
    }
    // gVisor reports an old kernel version, but advice to update would not help.
    if (!has_perf_events(kernel)) {
        throw no_perf_events(ENODEV);
    }
    throw Error(ENOSYS, PERFATTACH_REASON_OLD_KERNEL,
                "libperfattach needs Linux {}.{} or later, and this is {}; update the kernel",
                oldest_kernel[0], oldest_kernel[1], version.release);
}

std::string explain_starvation(const Kernel &kernel) {
    const bool has_watchdog = read_integer(kernel.proc("sys/kernel/nmi_watchdog")) == 1;
    return std::string("its group got no hardware counters: ") +
           (has_watchdog
                ? "the NMI watchdog holds one counter and pinned events may hold more; set "
                  "kernel.nmi_watchdog=0, or make the group smaller"
                : "pinned events hold the counters, or the target ran too briefly for its "
                  "turn; make the group smaller, or count fewer events");
}

} // namespace perfattach
