// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

// Events that watch an address. Each takes the text after its prefix, without modifiers.
namespace perfattach {

// "0x1000", "0x1000/8", "0x1000/8:w"
Event breakpoint_event(std::string_view text);

// "function", "function+4", "0xffffffff81000000"
Event kprobe_event(const Kernel &kernel, std::string_view text, bool on_return);

// "path:function", "path:function+4", "path:0x1139"
Event uprobe_event(const Kernel &kernel, std::string_view text, bool on_return);

} // namespace perfattach
