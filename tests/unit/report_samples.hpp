// SPDX-License-Identifier: MIT
// Hand-made profiles, and ways to read what is written from them.
#pragma once

#include "profile/profile.hpp"
#include "unit/harness.hpp"

namespace unit {

// Printable, as all text in a profile is, but awkward for every format.
inline constexpr const char *awkward = "a;b \"c\\\" </text>]]><script>&amp;{} \u00e9\uFFFF";

// 100 samples in two processes, with kernel, inlined, unnamed and cut frames:
//   40  app: main > work > helper (inlined)
//   30  app: main > libc.so.6+0x2724a > sys_read (kernel)
//   15  app: main > work > helper, from another thread and address
//   10  app: work, cut by the copy
//    4  awkward: awkward > code with no file
//    1  a kernel thread with no frames
perfattach::Profile sample_profile();

// The same as wall-clock time, a millisecond for each sample. The 40 are running, the 15 runnable,
// and the rest blocked. The thread of the 10 never ran, and the last has no stack.
perfattach::Profile wall_profile();

// 100 samples of managed code, where Python's frames have neither an address nor a file:
//   40  python: main > run (a/job.py, line 3)
//   25  python: main > run (b/job.py, line 9) > sys_read (kernel)
//   20  java: main > Shop.sell (compiled) > Cart.sum (inlined)
//   10  java: main > Shop.sell (interpreted)
//    5  node: main > tick (from a perf map, in a file in memory)
perfattach::Profile managed_profile();

// That many stacks of that depth, of one sample each, which all differ.
perfattach::Profile large_profile(uint32_t stacks, uint32_t depth);

std::string render(const perfattach::Profile &profile, perfattach_format format);

// What a shell command prints when run in the folder, stderr too. It must succeed.
std::string output_of(const Folder &folder, const std::string &command);

} // namespace unit

#define assert_holds(text, part)                                                                   \
    assert_text(std::string_view(text).find(part) != std::string::npos ? std::string(part)         \
                                                                       : std::string(text),        \
                part)
