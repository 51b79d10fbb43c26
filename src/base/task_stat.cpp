// SPDX-License-Identifier: MIT
#include "base/task_stat.hpp"

#include "base/text.hpp"

namespace perfattach {

// The name before the state may hold spaces and parentheses.
std::string_view TaskStat::text(Field field) const {
    const auto fields = split(trim(std::string_view(text_).substr(text_.rfind(')') + 1)), ' ');
    const size_t index = field - state;
    return index < fields.size() ? fields[index] : "";
}

uint64_t TaskStat::number(Field field) const {
    return parse_digits(text(field), 10).value_or(0);
}

} // namespace perfattach
