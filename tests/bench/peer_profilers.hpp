// SPDX-License-Identifier: MIT
// Profilers that attach to one running worker, and the share of whole stacks in what each writes.
#pragma once

#include "profiled_run.hpp"

namespace bench {

/// These also set Cost::whole. A stack is whole if it has `main`, or for samply starts in `_start`.
Cost attach_perfattach(const Work &work, const std::string &source);
Cost attach_samply(const Work &work);
Cost attach_profile_bee(const Work &work);

/// One copy of each live stack into a BPF ring, and nothing else: its time in BPF for 1,000
/// samples.
double bare_copies_ms(int most_kilobytes);

} // namespace bench
