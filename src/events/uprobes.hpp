// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "events/file_finder.hpp"

namespace perfattach {

// "FILE:function", "FILE:function+4", "FILE:pattern", "FILE:0x1139"; see probes.hpp.
std::vector<Event> uprobe_events(const Kernel &kernel, FileFinder &files, std::string_view text,
                                 bool on_return);

// A uprobe on a file, with no site yet.
Event uprobe_on(const Kernel &kernel, std::shared_ptr<ProbedFile> file, bool on_return);

// Opens the file that a uprobe's subject names now, and binds the uprobe to it. The site must
// already be set.
void bind_to_file(Event &uprobe);

} // namespace perfattach
