// SPDX-License-Identifier: MIT
#include "report/flame_changes.hpp"

#include "base/arithmetic.hpp"
#include "base/sampling_noise.hpp"
#include "base/text.hpp"
#include "profile/compare.hpp"

#include <span>
#include <utility>

namespace perfattach {
namespace {

struct ChangedFrame {
    uint32_t name;
    double before = 0;
    double after = 0;
};

SamplingNoise noise_of(const Profile &comparison, size_t parts) {
    SampledWeight before;
    SampledWeight after;
    for (const Profile::Stack &stack :
         comparison.has_unknown_unit() ? std::span<const Profile::Stack>() : comparison.stacks) {
        after.add_stack(stack.values[sample_count], stack.values[event_weight]);
        if (!stack.other_values.empty()) {
            before.add_stack(stack.other_values[count_before], stack.other_values[weight_before]);
        }
    }
    return {before, after, parts};
}

// The shade shows by what factor the share has changed.
std::string change_class(double old_share, double new_share) {
    const double low = std::min(old_share, new_share);
    const double high = std::max(old_share, new_share);
    return fmt::format("{} c{}", new_share > old_share ? "more" : "less",
                       high >= 2 * low      ? 2
                       : high >= 1.25 * low ? 1
                                            : 0);
}

} // namespace

void mark_changes(const Profile &comparison, CallPaths &merged) {
    // One name is many frames, so the paths are first made to hold indices in `frames`.
    std::vector<ChangedFrame> frames;
    std::u32string names;
    std::u32string chain;
    for (CallPaths::Path &path : merged.paths) {
        chain.resize(std::ranges::mismatch(names, path.frames).in1 - names.begin());
        for (const char32_t name : path.frames.substr(chain.size())) {
            chain += static_cast<char32_t>(frames.size());
            frames.push_back({name});
        }
        for (const char32_t index : chain) {
            frames[index].before += static_cast<double>(path.before);
            frames[index].after += static_cast<double>(path.value);
        }
        names = std::exchange(path.frames, chain);
    }

    const auto before_total = static_cast<double>(std::max<uint64_t>(merged.total_before, 1));
    const auto after_total = static_cast<double>(std::max<uint64_t>(merged.total, 1));
    const SamplingNoise noise = noise_of(comparison, frames.size());
    StringTable spellings;
    for (ChangedFrame &frame : frames) {
        const double old_share = frame.before / before_total;
        const double new_share = frame.after / after_total;
        const bool is_same =
            old_share == new_share || noise.explains_share(frame.before, frame.after);
        frame.name =
            spellings.id(fmt::format("{}\t{}", merged.names.strings()[frame.name],
                                     is_same ? "same" : change_class(old_share, new_share)));
    }
    merged.names = std::move(spellings);

    std::deque<CallPaths::Path> sides;
    const uint64_t old_total = std::max<uint64_t>(merged.total_before, 1);
    const uint64_t new_total = std::max<uint64_t>(std::exchange(merged.total, 0), 1);
    for (CallPaths::Path &path : merged.paths) {
        std::ranges::for_each(path.frames, [&](char32_t &index) { index = frames[index].name; });
        merged.total +=
            sides
                .emplace_back(CallPaths::Path{
                    path.frames, multiply_divide(path.value, side_total, new_total), side_after})
                .value;
        merged.total +=
            sides
                .emplace_back(CallPaths::Path{
                    path.frames, multiply_divide(path.before, side_total, old_total), side_before})
                .value;
    }
    merged.paths = std::move(sides);
}

bool knows_noise(const Profile &comparison) {
    return noise_of(comparison, 1).is_known();
}

std::string change_of_total(const Profile &comparison) {
    const auto amount = [&](uint64_t value) {
        return comparison.unit == "ns"
                   ? fmt::format("{:.2f} s", static_cast<double>(value) / 1e9)
                   : with_commas(value) + (comparison.unit.empty() ? "" : " " + comparison.unit);
    };
    const uint64_t before = comparison.other_totals.at(weight_before);
    const uint64_t after = comparison.totals[event_weight];
    const double change =
        (100 * static_cast<double>(after) / static_cast<double>(std::max<uint64_t>(before, 1))) -
        100;
    return fmt::format("{}: {} before, {} after{}",
                       comparison.has_weights()        ? comparison.event
                       : comparison.has_unknown_unit() ? "values"
                                                       : "samples",
                       amount(before), amount(after),
                       before != 0 ? fmt::format(" ({:+.1f}%)", change) : "");
}

} // namespace perfattach
