// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/child.hpp"
#include "cli/common/table.hpp"
#include "cli/stat/rows.hpp"
#include "cli/stat/stat.hpp"

namespace perfattach::cli {

// stat's results for people: a title, rows for each reading, then the times and the footnotes.
class StatTable {
public:
    StatTable(const StatOptions &options, std::span<const perf_set_event> events);

    std::string rows(const StatReading &reading);
    std::string footer(std::chrono::duration<double> elapsed,
                       const std::optional<Child::Ending> &ending) const;

private:
    std::string remarks(const StatRow &row);
    std::string footnote(const std::string &cause);

    const StatOptions &options_;
    std::span<const perf_set_event> events_;
    Table table_;
    bool titled_ = false;
    std::vector<std::string> footnotes_;
    LeftOut left_out_;
};

} // namespace perfattach::cli
