// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perfattach {

// A set of CPU numbers, in ascending order.
class CpuList {
public:
    static constexpr int max_cpu = 65535;

    // Parses the kernel's notation, "0-3,8". Order, overlaps and spaces make no difference.
    static CpuList parse(std::string_view text);

    std::string text() const;

    auto begin() const { return cpus_.begin(); }
    auto end() const { return cpus_.end(); }
    bool empty() const { return cpus_.empty(); }
    size_t size() const { return cpus_.size(); }
    bool contains(int cpu) const;
    void insert(int cpu);

    bool operator==(const CpuList &) const = default;
    CpuList operator&(const CpuList &other) const;
    CpuList operator|(const CpuList &other) const;
    CpuList operator-(const CpuList &other) const;

private:
    std::vector<int> cpus_;
};

} // namespace perfattach
