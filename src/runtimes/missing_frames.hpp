// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"

#include <map>
#include <mutex>
#include <vector>

namespace perfattach {

// Why a sample lacks a runtime's frames. Each is a constant, and is identified by its address.
struct FrameLoss {
    int code;
    perfattach_reason reason;
    const char *cause;
};

// Counts the samples that lack frames of one language, by cause. Thread-safe.
class MissingFrames {
public:
    explicit MissingFrames(std::string_view language) : language_(language) {}

    void count(const FrameLoss &loss) {
        const std::lock_guard lock(mutex_);
        counts_[&loss]++;
    }

    void add_notes(std::vector<Error> &notes) {
        const std::lock_guard lock(mutex_);
        for (const auto &[loss, count] : counts_) {
            notes.push_back(Error(loss->code, loss->reason, "{} {} {} frames: {}", count,
                                  count == 1 ? "sample lacks" : "samples lack", language_,
                                  loss->cause));
        }
        counts_.clear();
    }

private:
    std::string_view language_;
    std::mutex mutex_;
    std::map<const FrameLoss *, uint64_t> counts_;
};

} // namespace perfattach
