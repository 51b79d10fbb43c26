// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/kernel.hpp"
#include "set/catalog.hpp"

#include <optional>
#include <vector>

namespace perfattach {

struct MetricDefinition {
    std::string name;
    std::string unit;
    std::string description;
    std::string formula; // "" if it is unsupported
    std::optional<Error> unsupported;

    bool is_builtin() const { return !description.empty(); }
};

// The metrics that a name stands for on this machine: none, one, or the four of `topdown`.
std::vector<MetricDefinition> builtin_metrics(const Kernel &kernel, std::string_view name);

// Every name that stands for some.
std::vector<CatalogEntry> builtin_metric_names();

} // namespace perfattach
