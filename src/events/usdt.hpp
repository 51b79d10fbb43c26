// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"
#include "events/file_finder.hpp"

namespace perfattach {

// "FILE:PROVIDER:NAME", where the last two may be patterns; see probes.hpp.
std::vector<Event> usdt_events(const Kernel &kernel, FileFinder &files, std::string_view text);

// Returns the distance from the site to a symbol, or nullopt.
using SymbolOffset = std::function<std::optional<uint64_t>(std::string_view symbol)>;

// Parses a note's arguments, such as "-4@%edi 8@-16(%rbp)" or "8@[sp, 16]".
std::vector<ProbeArgument> parse_usdt_arguments(std::string_view text, uint16_t machine,
                                                const SymbolOffset &offset_of);

} // namespace perfattach
