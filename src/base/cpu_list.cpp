// SPDX-License-Identifier: MIT
#include "base/cpu_list.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <iterator>

namespace perfattach {
namespace {

using Range = std::pair<int, int>;

Range parse_range(std::string_view piece, std::string_view list) {
    const auto refuse = [&](std::string_view cause) {
        return Error(EINVAL, PERFATTACH_REASON_BAD_CPU, "bad CPU list {}: {}; write it as '0-3,8'",
                     quote(list), cause);
    };
    const Halves ends = cut(piece, '-');
    const auto first = parse_digits(trim(ends.before), 10);
    const auto last = ends.found ? parse_digits(trim(ends.after), 10) : first;
    if (!first || !last) {
        throw refuse(quote(piece) + " is not a CPU or a range");
    }
    if (*first > *last) {
        throw refuse(quote(piece) + " runs backwards");
    }
    if (*last > CpuList::max_cpu) {
        throw refuse(fmt::format("CPU numbers end at {}", CpuList::max_cpu));
    }
    return {static_cast<int>(*first), static_cast<int>(*last)};
}

} // namespace

CpuList CpuList::parse(std::string_view text) {
    CpuList list;
    if (trim(text).empty()) {
        return list;
    }
    std::vector<Range> ranges;
    for (const std::string_view piece : split(text, ',')) {
        ranges.push_back(parse_range(piece, text));
    }
    std::ranges::sort(ranges);
    int next = 0;
    for (const auto &[first, last] : ranges) {
        for (next = std::max(next, first); next <= last; next++) {
            list.cpus_.push_back(next);
        }
    }
    return list;
}

std::string CpuList::text() const {
    std::vector<std::string> ranges;
    for (auto first = begin(); first != end();) {
        auto last = first;
        while (last + 1 != end() && last[1] == *last + 1) {
            last++;
        }
        ranges.push_back(first == last ? std::to_string(*first)
                                       : fmt::format("{}-{}", *first, *last));
        first = last + 1;
    }
    return join(ranges, ",");
}

bool CpuList::contains(int cpu) const {
    return std::ranges::binary_search(cpus_, cpu);
}

void CpuList::insert(int cpu) {
    const auto at = std::ranges::lower_bound(cpus_, cpu);
    if (at == cpus_.end() || *at != cpu) {
        cpus_.insert(at, cpu);
    }
}

CpuList CpuList::operator&(const CpuList &other) const {
    CpuList result;
    std::ranges::set_intersection(cpus_, other.cpus_, std::back_inserter(result.cpus_));
    return result;
}

CpuList CpuList::operator|(const CpuList &other) const {
    CpuList result;
    std::ranges::set_union(cpus_, other.cpus_, std::back_inserter(result.cpus_));
    return result;
}

CpuList CpuList::operator-(const CpuList &other) const {
    CpuList result;
    std::ranges::set_difference(cpus_, other.cpus_, std::back_inserter(result.cpus_));
    return result;
}

} // namespace perfattach
