// SPDX-License-Identifier: MIT
#include "abi/arguments.hpp"
#include "abi/guard.hpp"
#include "labels/thread_labels.hpp"

#include <perfattach/labels.h>

#include <cstring>

using namespace perfattach;

namespace {

// Reads at most one byte past the length limit.
LabelSet label_set_of(const perfattach_label *labels, size_t count, size_t label_size) {
    const auto too_large = [] {
        return Error(E2BIG, PERFATTACH_REASON_LIMIT,
                     "a set has at most {} labels, with {} bytes in all their keys and values",
                     PERFATTACH_LABELS_MAX_COUNT, PERFATTACH_LABELS_MAX_BYTES);
    };
    if (count > PERFATTACH_LABELS_MAX_COUNT) {
        throw too_large();
    }
    size_t room = PERFATTACH_LABELS_MAX_BYTES;
    const auto view = [&](const char *text, const char *name) {
        const size_t size = strnlen(&require(text, name), room + 1);
        if (size > room) {
            throw too_large();
        }
        room -= size;
        return std::string_view(text, size);
    };
    std::vector<LabelSet::Label> all(count);
    for (size_t i = 0; i < count; i++) {
        perfattach_label label{};
        copy_in("label_size",
                reinterpret_cast<const char *>(&require(labels, "labels")) + (i * label_size),
                label_size, &label, sizeof label);
        all[i] = {view(label.key, "a label's key"), view(label.value, "a label's value")};
        if (all[i].first.empty()) {
            throw invalid_argument("the key of label {} is empty", i);
        }
    }
    return LabelSet(std::move(all));
}

} // namespace

int perfattach_labels_open(const perfattach_label *labels, size_t count, size_t label_size,
                           uint64_t *id, perfattach_error *error) {
    return guard(error, [&] {
        require(id, "id") = 0;
        LabelSet set = label_set_of(labels, count, label_size);
        *id = ThreadLabels::find_or_make().open(std::move(set));
    });
}

int perfattach_labels_apply(uint64_t id, uint64_t *previous, perfattach_error *error) {
    return guard_uncancellable(error, [&] {
        ThreadLabels *labels = ThreadLabels::find();
        if (!labels && id != 0) {
            throw invalid_argument("there is no set of labels {}", id);
        }
        const uint64_t before = labels ? labels->apply(id) : 0;
        if (previous) {
            *previous = before;
        }
    });
}

void perfattach_labels_close(uint64_t id) {
    if (ThreadLabels *labels = ThreadLabels::find()) {
        labels->close(id);
    }
}
