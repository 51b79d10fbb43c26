// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace perfattach {

// The weight of a profile, and how many equal samples would estimate it as well as its own do.
class SampledWeight {
public:
    void add_stack(uint64_t count, uint64_t weight) {
        const auto amount = static_cast<double>(weight);
        total_ += amount;
        squares_ += count != 0 ? amount * amount / static_cast<double>(count) : 0;
    }

    double total() const { return total_; }
    // It is 0 if the profile has no counts.
    double samples() const { return squares_ > 0 ? total_ * total_ / squares_ : 0; }

private:
    double total_ = 0;
    double squares_ = 0;
};

// Says whether sampling alone could explain a difference between parts of two profiles. If nothing
// has changed, about one comparison in 100 finds any of its parts to differ.
class SamplingNoise {
public:
    SamplingNoise(SampledWeight before, SampledWeight after, size_t parts)
        : before_(before), after_(after),
          chance_(0.01 / static_cast<double>(std::max<size_t>(parts, 1))) {}

    bool is_known() const { return before_.samples() > 0 && after_.samples() > 0; }

    // A z-test of two proportions.
    bool explains_share(double before, double after) const {
        if (!is_known()) {
            return false;
        }
        const double old_share = before / before_.total();
        const double new_share = after / after_.total();
        const double pooled = ((old_share * before_.samples()) + (new_share * after_.samples())) /
                              (before_.samples() + after_.samples());
        return is_likely(new_share - old_share,
                         pooled * (1 - pooled) *
                             ((1 / before_.samples()) + (1 / after_.samples())));
    }

    // Each number of samples is taken to be Poisson, with the mean of both amounts.
    bool explains_amount(double before, double after) const {
        return is_known() && is_likely(after - before, (before + after) / 2 *
                                                           ((before_.total() / before_.samples()) +
                                                            (after_.total() / after_.samples())));
    }

private:
    bool is_likely(double difference, double variance) const {
        return variance <= 0 || std::erfc(std::abs(difference) / std::sqrt(2 * variance)) > chance_;
    }

    SampledWeight before_;
    SampledWeight after_;
    double chance_;
};

} // namespace perfattach
