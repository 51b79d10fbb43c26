// SPDX-License-Identifier: MIT
#include "process/budget.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// In 32nds of the limit.
struct Share {
    size_t least;
    size_t most;
};
constexpr std::array<Share, Budget::use_count> shares{
    {{1, 4}, {2, 8}, {1, 32}, {1, 4}, {0, 32}, {0, 24}}};

} // namespace

size_t Budget::allowance(Use use) const {
    size_t others = fixed_;
    for (size_t other = 0; other < use_count; other++) {
        others += other == use ? 0 : std::max(used(Use(other)), limit_ / 32 * shares[other].least);
    }
    return std::clamp(limit_ - std::min(limit_, others), limit_ / 32 * shares[use].least,
                      limit_ / 32 * shares[use].most);
}

size_t Budget::room(Use use) const {
    const size_t most = allowance(use);
    return most - std::min(most, used(use));
}

size_t Budget::in_use() const {
    return used(history) + used(rules) + used(names) + used(runtimes) + used(stacks) + used(tables);
}

void Budget::Charge::set(size_t bytes) {
    if (bytes != bytes_.load(std::memory_order_relaxed)) {
        used_ += bytes - bytes_.exchange(bytes);
    }
}

} // namespace perfattach
