// SPDX-License-Identifier: MIT
#include "profiler/sinks/label_table.hpp"

#include "base/text.hpp"

namespace perfattach {

uint32_t LabelTable::index_of(const LabelSet &labels, size_t room) {
    if (const auto known = indices_.find(labels); known != indices_.end()) {
        return known->second;
    }
    const size_t bytes = 144 + labels.bytes();
    if (labels.empty() || bytes > room) {
        return 0;
    }
    const uint32_t index = indices_.size() + 1;
    indices_.emplace(labels, index);
    memory_ += bytes;
    return index;
}

void LabelTable::add_resource(const Task &task, const LabelSet &resource, size_t room) {
    const size_t before = memory_;
    const size_t bytes = resource_of(task) == 0 ? 128 + task.executable.size() : 0;
    const uint32_t index = bytes <= room ? index_of(resource, room - bytes) : 0;
    if (index != 0) {
        resources_.insert_or_assign({task.pid, task.executable}, index);
        memory_ += bytes;
    }
    lacks_resources_ |= index == 0 && !resource.empty();
    resource_memory_ += memory_ - before;
}

uint32_t LabelTable::add(const Sample &sample, size_t room, size_t most) {
    const Annotations &annotations = sample.annotations;
    const size_t limit = memory_ + room;
    if (annotations.resource) {
        add_resource(sample.task, *annotations.resource, room);
    }
    const uint32_t index =
        index_of(annotations.labels,
                 std::min(limit - memory_, most - std::min(most, memory_ - resource_memory_)));
    if (annotations.loss || (index == 0 && !annotations.labels.empty())) {
        lose(annotations.loss ? *annotations.loss : over_budget, 1);
    }
    return index;
}

uint32_t LabelTable::resource_of(const Task &task) const {
    const auto known = resources_.find({task.pid, task.executable});
    return known != resources_.end() ? known->second : 0;
}

void LabelTable::write_to(Profile &profile) {
    profile.label_sets.resize(indices_.size() + 1);
    while (!indices_.empty()) {
        const auto set = indices_.extract(indices_.begin());
        profile.label_sets[set.mapped()] = std::move(set.key());
    }
    if (lacks_resources_) {
        profile.notes.push_back(Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                                      "some processes lack the attributes that they publish, which "
                                      "did not fit the memory budget; raise it"));
    }
    for (const auto &[loss, samples] : losses_) {
        profile.lost_labels += samples;
        profile.notes.push_back(Error(loss->code, loss->reason, "{} {} may lack labels: {}",
                                      with_commas(samples), samples == 1 ? "sample" : "samples",
                                      loss->cause));
    }
}

} // namespace perfattach
