// SPDX-License-Identifier: MIT
#include "cli/common/table.hpp"

#include "cli/common/text.hpp"

#include <algorithm>

namespace perfattach::cli {
namespace {

size_t characters_in(const std::string &utf8) {
    return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

} // namespace

void Table::add(std::vector<std::string> cells) {
    for (size_t i = 0; i < columns_.size(); ++i) {
        cells.at(i) = escaped(cells.at(i));
        columns_[i].width = std::max(columns_[i].width, characters_in(cells[i]));
    }
    rows_.push_back(std::move(cells));
}

std::string Table::take_text() {
    std::string text;
    for (const auto &cells : rows_) {
        std::string line;
        for (size_t i = 0; i < columns_.size(); ++i) {
            const Column &column = columns_[i];
            if (column.width > 0) {
                const std::string padding(column.width - characters_in(cells[i]), ' ');
                line.append(column.gap, ' ');
                line += column.side == Column::left ? cells[i] + padding : padding + cells[i];
            }
        }
        line.erase(line.find_last_not_of(' ') + 1);
        text += line + '\n';
    }
    rows_.clear();
    return text;
}

} // namespace perfattach::cli
