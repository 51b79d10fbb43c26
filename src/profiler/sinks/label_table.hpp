// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"
#include "profiler/sample.hpp"

#include <map>
#include <unordered_map>

namespace perfattach {

// The distinct label sets of one profile, its processes' resources, and the count of lost labels.
class LabelTable {
public:
    static constexpr LabelLoss over_budget{
        ENOMEM, PERFATTACH_REASON_LIMIT,
        "there were too many distinct labels for the memory budget; raise it, or take profiles "
        "more often"};

    // Returns the index of a sample's labels, or 0 if it has none or they do not fit. All sets of
    // labels may take `most` bytes. Resources are exempt from that, but not from `room`.
    uint32_t add(const Sample &sample, size_t room, size_t most);
    void lose(const LabelLoss &loss, uint64_t samples) { losses_[&loss] += samples; }
    size_t memory() const { return memory_; }

    uint32_t resource_of(const Task &task) const;
    // Moves the sets to the profile, where they keep their indices.
    void write_to(Profile &profile);

private:
    uint32_t index_of(const LabelSet &labels, size_t room);
    void add_resource(const Task &task, const LabelSet &resource, size_t room);

    std::unordered_map<LabelSet, uint32_t, LabelSet::Hash> indices_;
    // By pid and program. The latest also holds for samples from before it was published.
    std::map<std::pair<pid_t, std::string>, uint32_t> resources_;
    std::map<const LabelLoss *, uint64_t> losses_;
    size_t memory_ = 0;
    size_t resource_memory_ = 0; // of that
    bool lacks_resources_ = false;
};

} // namespace perfattach
