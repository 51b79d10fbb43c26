// SPDX-License-Identifier: MIT
#include "set/uprobe_anchors.hpp"

#include "kernel/cpus.hpp"

namespace perfattach {

std::vector<Fd> anchor_uprobe(Context &context, uint64_t tracepoint_id) {
    const bool has_children = context.options.has(PERF_SET_CHILDREN);
    // From Linux 6.12, this event prevents the swap of a task's events. Older kernels refuse it.
    perf_event_attr attr = dummy_attr();
    attr.inherit = 1;
    attr.inherit_thread = !has_children;
    attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    const bool swaps_anyway = !context.kernel.open_event(attr, {}, -1).fd;
    std::vector<Place> places;
    if (swaps_anyway) {
        // An uninherited event stays with its thread. A CPU-wide one covers all processes.
        attr = dummy_attr();
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = tracepoint_id;
    }
    if (swaps_anyway && has_children) {
        places.push_back({-1, *OnlineCpus(context.kernel).list().begin()});
    } else {
        for (const pid_t thread : context.target.threads()) {
            places.push_back({thread});
        }
    }
    std::vector<Fd> anchors;
    for (const Place place : places) {
        Opened opened = context.kernel.open_event(attr, place, -1);
        // ESRCH and EACCES are reported when the probe itself is opened.
        if (opened.fd) {
            anchors.push_back(std::move(opened.fd));
        } else if (opened.error != ESRCH && opened.error != EACCES) {
            throw system_error(opened.error, "keep a uprobe in place");
        }
    }
    return anchors;
}

} // namespace perfattach
