// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "set/options.hpp"

#include "meter.h"

#include <perfattach/inspect.h>

#include <memory>

namespace perfattach {

// One of the caller's events, and the words of a CounterTable row that count it.
struct Column {
    std::string name;
    std::string unit;
    std::string file;
    perf_set_event description; // without its strings
    std::optional<Error> unsupported;
    uint32_t value = 0;
    uint32_t running = 0;
    uint32_t enabled = 0;
};

// What of the columns turns rows into counts. A snapshot keeps it beyond its meter.
struct RowFormat {
    struct Event {
        uint8_t value;
        uint8_t running;
        uint8_t enabled;
        bool is_supported;
        uint32_t flags;
    };

    std::vector<Event> events;
    uint32_t words;
    bool has_timers;
};

// Which of a meter's events this machine supports, and the layout of a CounterTable row for them.
class Columns {
public:
    // Does a trial open of the events, so that errors refer only to the caller's events.
    Columns(const Kernel &kernel, std::vector<EventGroup> events, const SetOptions &options);

    std::span<const Column> all() const { return columns_; }
    const std::vector<EventGroup> &supported() const { return supported_; }
    // supported(), plus the timers and the clock that bpf/meter.h describes.
    const std::vector<EventGroup> &counters() const { return counters_; }
    // Only the fields that describe a row are set.
    const meter_settings &settings() const { return settings_; }
    const std::shared_ptr<const RowFormat> &format() const { return format_; }
    uint32_t clock_word() const { return settings_.counters - 1; }
    uint32_t mixed_word() const { return settings_.counters; }

private:
    void describe(const Kernel &kernel, const std::vector<EventGroup> &events,
                  const SetOptions &options);
    void lay_out(const Event &clock);

    std::vector<Column> columns_;
    std::vector<EventGroup> supported_;
    std::vector<EventGroup> counters_;
    meter_settings settings_{};
    std::shared_ptr<const RowFormat> format_;
};

} // namespace perfattach
