// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

// Events that watch an address. Each takes the text after its prefix, without modifiers or terms.
// A probe's name is that text, or for a pattern the text that would give this one event.
namespace perfattach {

// "0x1000", "0x1000/8", "0x1000/8:w"
Event breakpoint_event(std::string_view text);

// "function", "function+4", "pattern", "0xffffffff81000000". `kallsyms` caches the text of
// /proc/kallsyms, and is filled if empty.
std::vector<Event> kprobe_events(const Kernel &kernel, std::string_view text, bool on_return,
                                 std::string &kallsyms);

// Defines a probe in tracefs, so that new threads inherit it and its records have its arguments.
// Throws if this user cannot.
void define_in_tracefs(const Kernel &kernel, Event &probe);

// What kprobes, uprobes and USDT probes share.

struct Location {
    std::string function; // empty if the offset stands alone
    std::optional<uint64_t> offset;
};

Location parse_location(std::string_view text);

// A probe with no site yet.
Event probe_event(const Kernel &kernel, Source source, bool on_return);

bool is_on_return(const Event &probe);

// Throws if there are too many, or if an offset into a function would apply to several.
void set_sites(Event &probe, const Location &location, std::vector<ProbeSite> sites);

} // namespace perfattach
