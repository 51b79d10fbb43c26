// SPDX-License-Identifier: MIT
#include "profiler/multiplexing.hpp"

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace perfattach {

void scale_for_multiplexing(Profile &profile, std::span<const perf_set_count> times) {
    for (size_t event = times.size(); event-- > 0;) {
        const uint64_t enabled = times[event].enabled_ns;
        const uint64_t running = times[event].running_ns;
        if (enabled - std::min(enabled, running) <= enabled / 100) {
            continue;
        }
        const std::string name =
            quote(event == 0 ? profile.event : profile.other_events[event - 1].name);
        const auto other = static_cast<ptrdiff_t>(event) - 1;
        for (Profile::Stack &stack : profile.stacks) {
            stack.other_values.resize(profile.other_events.size());
            uint64_t &value = event == 0 ? stack.values[event_weight] : stack.other_values[other];
            if (running != 0) {
                value = multiply_divide(value, enabled, running);
            } else if (event != 0) {
                stack.other_values.erase(stack.other_values.begin() + other);
            }
        }
        if (running == 0 && event != 0) {
            profile.other_events.erase(profile.other_events.begin() + other);
        }
        profile.notes.push_back(
            running == 0
                ? Error(EBUSY, PERFATTACH_REASON_BUSY,
                        "{} never got a hardware counter, so it has no values; sample fewer events",
                        name)
                : Error(EBUSY, PERFATTACH_REASON_BUSY,
                        "{} had a hardware counter for {}% of the time, so its values are scaled",
                        name, multiply_divide(running, 100, enabled)));
    }
    profile.add_up();
}

} // namespace perfattach
