// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

namespace perfattach::cli {

// Aligned columns. A column that is empty in every row takes no room.
class Table {
public:
    struct Column {
        enum Side { left, right } side = left;
        size_t width = 0; // The minimum; it grows to fit.
        size_t gap = 2;   // Spaces before it.
    };

    explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

    // One cell for each column.
    void add(std::vector<std::string> cells);

    // The rows added since the last call. Columns never shrink, so later rows line up with these.
    std::string take_text();

private:
    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
};

} // namespace perfattach::cli
