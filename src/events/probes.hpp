// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

// Events that watch an address. Each takes the text after its prefix, without modifiers.
namespace perfattach {

// "0x1000", "0x1000/8", "0x1000/8:w"
Event breakpoint_event(std::string_view text);

// "function", "function+4", "0xffffffff81000000". `kallsyms` caches the text of /proc/kallsyms, and
// is filled if empty.
Event kprobe_event(const Kernel &kernel, std::string_view text, bool on_return,
                   std::string &kallsyms);

// "path:function", "path:function+4", "path:0x1139"
Event uprobe_event(const Kernel &kernel, std::string_view text, bool on_return);

// Opens the file that a uprobe's subject names now, and binds the uprobe to it. The offset must
// already be set.
void bind_to_file(Event &uprobe);

// Defines a probe in tracefs, so that new threads inherit it. Returns false if this user cannot.
bool make_inheritable(const Kernel &kernel, Event &probe);

} // namespace perfattach
