// SPDX-License-Identifier: MIT
#pragma once

#include "binary/binary.hpp"

#include <map>
#include <set>

namespace perfattach {

// All functions with one name: static ones, overloads, each symbol version, and clones.
struct Definitions {
    std::set<uint64_t> addresses;
    // The addresses and sizes of IFUNC resolvers, which only select the code at load time.
    std::map<uint64_t, uint64_t> resolvers;
};

using DefinitionsByName = std::map<std::string, Definitions>;

// Finds functions in every table that names a profile's frames, by their symbols or as a profile
// shows them. If none has exactly this name, it is a pattern for the names that a profile shows.
// Throws if more than `most` names match.
DefinitionsByName find_definitions(const Binary &binary, const std::string &name, size_t most);

} // namespace perfattach
