// SPDX-License-Identifier: MIT
#pragma once

#include "events.hpp"

#include <vector>

namespace bench {

/// Throws PAPI's message if the result of a PAPI call is negative.
void check_papi(int result, const char *call);

/// The group of events.hpp as running PAPI event sets: one for the calling thread, or one per CPU.
class PapiGroups {
public:
    explicit PapiGroups(const std::vector<Place> &places);
    PapiGroups(const PapiGroups &) = delete;
    PapiGroups &operator=(const PapiGroups &) = delete;
    ~PapiGroups();

    const std::vector<int> &event_sets() const { return event_sets_; }

private:
    std::vector<int> event_sets_;
};

} // namespace bench
