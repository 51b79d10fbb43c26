// SPDX-License-Identifier: MIT
#include "kernel/perf/event_page.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

namespace perfattach {

EventPage::EventPage(const Fd &event)
    : page_(nullptr, UnmapEvent{static_cast<size_t>(getpagesize())}) {
    void *page = mmap(nullptr, getpagesize(), PROT_READ, MAP_SHARED, event.get(), 0);
    if (page != MAP_FAILED) {
        page_.reset(static_cast<perf_event_mmap_page *>(page));
    }
}

void UnmapEvent::operator()(perf_event_mmap_page *start) const {
    // A fork does not copy this mapping, so the child may have something else at its address.
    if (owner.matches()) {
        munmap(start, bytes);
    }
}

bool has_hung_up(const Fd &event) {
    pollfd request{event.get(), 0, 0};
    return poll(&request, 1, 0) == 1 && (request.revents & POLLHUP) != 0;
}

} // namespace perfattach
