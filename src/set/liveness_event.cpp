// SPDX-License-Identifier: MIT
#include "set/liveness_event.hpp"

#include "kernel/cgroup/cgroup.hpp"
#include "kernel/perf/refusal.hpp"
#include "kernel/version.hpp"

namespace perfattach {
namespace {

// A root cgroup event costs time at every cgroup switch, so a process keeps only a few per CPU as a
// precaution. With more sets than that, their own events keep the kernel's event count above 0.
constexpr int most_precautions = 16;
constinit std::array<std::atomic<int>, 256> precautions{};

bool is_ticking(const Fd &event) {
    // The value, and the enabled and running times. Enabling a dead event restarts the second.
    std::array<uint64_t, 3> before{};
    std::array<uint64_t, 3> after{};
    return read_event(event.get(), before) > 0 && read_event(event.get(), after) > 0 &&
           (before[0] != after[0] || before[2] != after[2]);
}

Fd open_running(const Kernel &kernel, uint32_t type, uint64_t config, Place place) {
    perf_event_attr attr = dummy_attr();
    attr.type = type;
    attr.config = config;
    attr.disabled = attr.exclude_kernel = 0;
    return kernel.open_event(attr, place, -1).fd;
}

} // namespace

LivenessEvent::LivenessEvent(Context &context, int cpu, bool spares_hardware)
    : kernel_(context.kernel) {
    perf_event_attr attr = dummy_attr();
    attr.disabled = 0;
    Opened opened = kernel_.open_event(attr, {-1, cpu}, -1);
    if (opened.error == ENODEV) {
        return;
    }
    if (!opened.fd) {
        throw explain_refusal(kernel_, attr, context.target.place(-1, cpu), opened.error)
            .within(fmt::format("cannot count on CPU {}", cpu))
            .on_cpu(cpu);
    }
    events_.push_back(std::move(opened.fd));
    const KernelVersion version = KernelVersion::running();
    const Fd root = open_root_cgroup(context.target.place(-1, cpu).pid);
    if (root && version.may_stop_counting_cgroups() && is_running()) {
        watch_cgroups({root.get(), cpu, PERF_FLAG_PID_CGROUP},
                      spares_hardware && version.schedules_hardware_apart());
    }
}

void LivenessEvent::watch_cgroups(Place root, bool spares_hardware) {
    constexpr size_t most_events = 64;
    // Hardware events then have a separate kernel count. With a root clock, they appear starved.
    if (spares_hardware) {
        const Fd cycles = open_running(kernel_, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, root);
        spares_hardware = !cycles || is_ticking(cycles);
    }
    std::vector<Fd> clocks;
    do {
        Fd clock = open_running(kernel_, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, root);
        if (!clock && clocks.empty()) {
            return;
        }
        if (!clock || clocks.size() == most_events) {
            events_.clear();
            return;
        }
        clocks.push_back(std::move(clock));
    } while (!is_ticking(clocks.back()));

    if (std::atomic<int> &count = precautions.at(root.cpu % precautions.size());
        !spares_hardware && count < most_precautions) {
        ++count;
        precaution_.reset(&count);
    }
    if (precaution_ || clocks.size() > 1) {
        events_ = std::move(clocks);
        is_of_root_cgroup_ = true;
    }
}

bool LivenessEvent::is_running() const {
    if (events_.empty() || !is_ticking(events_.back())) {
        return false;
    }
    // An event that was running when the kernel's count fell to 0 keeps running, so reschedule it.
    const int event = events_.back().get();
    return !is_of_root_cgroup_ ||
           (kernel_.control(event, PERF_EVENT_IOC_DISABLE, 0) == 0 &&
            kernel_.control(event, PERF_EVENT_IOC_ENABLE, 0) == 0 && is_ticking(events_.back()));
}

} // namespace perfattach
