// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/table.hpp"
#include "cli/stat/rows.hpp"

namespace perfattach::cli {

// stat's results for people: a title, rows for each reading, then the times and the footnotes.
class StatTable {
public:
    explicit StatTable(const StatOptions &options);

    // With -r, `runs` is the number that the reading is the mean of.
    std::string rows(const StatReading &reading, uint32_t runs);
    std::string footer(const RunTimes &times) const;

private:
    void add_counts(const StatReading &reading, const std::string &time, uint32_t runs);
    void add_metrics(const StatReading &reading, const std::string &time, uint32_t runs);
    std::string cpus_shown(uint32_t cpus) const;
    std::string remarks(const StatRow &row, uint32_t runs);
    std::string remarks(const MetricRow &row, uint32_t runs);
    std::string footnote(const std::string &cause);

    const StatOptions &options_;
    Table table_;
    bool titled_ = false;
    std::vector<std::string> footnotes_;
    LeftOut left_out_;
};

} // namespace perfattach::cli
