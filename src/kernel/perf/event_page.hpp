// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "kernel/host/identity.hpp"

#include <linux/perf_event.h>

#include <memory>

namespace perfattach {

struct UnmapEvent {
    void operator()(perf_event_mmap_page *start) const;
    size_t bytes;
    ProcessMark owner;
};
using EventMapping = std::unique_ptr<perf_event_mmap_page, UnmapEvent>;

// The page in which the kernel publishes an event's state. It counts as locked memory.
class EventPage {
public:
    // Converts to false if mmap fails.
    explicit EventPage(const Fd &event);

    explicit operator bool() const { return page_ != nullptr; }
    const volatile perf_event_mmap_page &operator*() const { return *page_; }

private:
    EventMapping page_;
};

// Whether the kernel has permanently detached an event from its thread. The event needs an
// EventPage, as an event without one always polls as hung up.
bool has_hung_up(const Fd &event);

} // namespace perfattach
