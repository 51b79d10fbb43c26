// SPDX-License-Identifier: MIT
#pragma once

#include "set/options.hpp"

#include <perfattach/stream.h>

#include <chrono>

namespace perfattach {

// perfattach_stream_opts, checked and with its defaults.
struct StreamOptions {
    static constexpr uint32_t known_flags = PERFATTACH_STREAM_UNORDERED;
    static constexpr uint32_t known_fields = (PERFATTACH_FIELD_BRANCHES << 1) - 1;

    bool is_ordered = true;
    uint32_t fields = 0;
    std::chrono::milliseconds delay{};
    size_t buffer_bytes = 0; // 0 for the default

    static StreamOptions from(const perfattach_stream_opts &opts);

    // Makes the events sample, with these fields.
    void ask_for_records(const Kernel &kernel, const SetOptions &set,
                         std::vector<EventGroup> &groups) const;
};

} // namespace perfattach
