// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// How a language runtime's binaries differ from C's. Implementations are in runtimes/, and must be
// thread-safe and cope with hostile files.
class RuntimeFormat {
public:
    virtual bool recognises(const ElfFile &file) const = 0;
    // Whether no code from another compiler is linked in.
    virtual bool has_all_code_of(const ElfFile &file) const = 0;
    // Names addresses from the runtime's own tables, which take precedence over symbols.
    virtual void name_functions(const ElfFile &file, Naming &naming) const = 0;
    // Returns the reason if a return probe on the function at this address would do harm.
    virtual std::optional<Error> why_no_return_probe(const ElfFile &file,
                                                     uint64_t address) const = 0;

    // Whether its code is "managed" in the sense of FrameRule::is_managed.
    virtual bool manages_stacks() const = 0;
    // Whether this is the return address that the runtime puts below the first function of a stack.
    // It may read 32 bytes on either side.
    virtual bool is_root_return(const uint8_t *code) const = 0;

protected:
    ~RuntimeFormat() = default;
};

// Returns null for a binary of no known runtime. It is defined beside the table of runtimes, in
// runtimes/runtimes.cpp.
const RuntimeFormat *find_runtime_format(const ElfFile &file);

} // namespace perfattach
