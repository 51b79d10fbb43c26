// SPDX-License-Identifier: MIT
#include "cli/profile/labels_text.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace perfattach::cli {

std::string hottest_labels(const ProfileView &profile) {
    constexpr size_t most_rows = 10;
    const bool weighted = (profile.info().flags & PERFATTACH_PROFILE_WEIGHTED) != 0;
    std::map<std::string, uint64_t> sums;
    for (uint32_t i = 0; i < profile.stacks().size(); i++) {
        for (const perfattach_label &label : profile.labels(i)) {
            sums[fmt::format("{}={}", label.key, label.value)] +=
                weighted ? profile.stacks()[i].weight : profile.stacks()[i].count;
        }
    }
    if (sums.empty()) {
        return "";
    }
    std::vector<std::pair<std::string, uint64_t>> rows(sums.begin(), sums.end());
    std::ranges::sort(rows, [](const auto &a, const auto &b) {
        return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    rows.resize(std::min(rows.size(), most_rows));

    Table table({{Table::Column::right}, {}});
    table.add({"Total", "Label"});
    for (const auto &[label, sum] : rows) {
        table.add(
            {percent(sum, weighted ? profile.info().weight : profile.info().reported), label});
    }
    const size_t more = sums.size() - rows.size();
    return "\n" + table.take_text() +
           (more == 0
                ? ""
                : fmt::format("  ... {} more; -o FILE.json has them all\n", with_commas(more)));
}

} // namespace perfattach::cli
