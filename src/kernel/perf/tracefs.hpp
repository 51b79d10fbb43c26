// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// The kernel's tracepoints, named "system:event".
class Tracefs {
public:
    // Throws, with the remedy, if tracefs is not mounted or not readable.
    explicit Tracefs(const Kernel &kernel);

    // Returns the sorted names that match a pattern with shell wildcards.
    std::vector<std::string> matching(std::string_view pattern) const;

    std::optional<uint64_t> id(std::string_view name) const;

    // The text of its `format` file, or "".
    std::string format(std::string_view name) const;
    // Whether it is a kprobe or uprobe that someone defined in tracefs, as `perf probe` does.
    bool is_probe(std::string_view name) const;

    const std::string &events_directory() const { return events_; }

private:
    std::string path(std::string_view name, std::string_view file) const;

    std::string events_;
};

} // namespace perfattach
