// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "binary/mappings.hpp"

#include <set>

// The code behind an IFUNC symbol. The symbol is a resolver, which the loader calls once to choose
// an implementation.
namespace perfattach {

// The implementation that a running task has chosen, as an address in the file, if the file itself
// has a slot for it. `mapping` is the task's mapping of the file's code.
std::optional<uint64_t> chosen_implementation(const ElfFile &file, uint64_t resolver,
                                              const std::string &task, const Extent &mapping);

// Every address in the file's code that the resolver takes, and so may return.
std::set<uint64_t> possible_implementations(const ElfFile &file, uint64_t resolver, uint64_t size);

} // namespace perfattach
