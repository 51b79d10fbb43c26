// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "binary/elf_file.hpp"
#include "binary/naming.hpp"

namespace perfattach {

// The functions in a runtime's own tables, which take precedence over symbols.
class RuntimeNames {
public:
    // `is_wrapper` marks code that the compiler wrote, which calls a function of the same name.
    using Visit = std::function<void(const std::string &name, uint64_t address, bool is_wrapper)>;

    virtual ~RuntimeNames() = default;
    virtual void name(Naming &naming) = 0;
    virtual void for_each_function(const Visit &visit) = 0;
    virtual size_t memory() const = 0;
};

// How a language runtime's binaries differ from C's. Implementations are in runtimes/, and must be
// thread-safe and cope with hostile files.
class RuntimeFormat {
public:
    virtual bool recognises(const ElfFile &file) const = 0;
    // Whether no code from another compiler is linked in.
    virtual bool has_all_code_of(const ElfFile &file) const = 0;
    // Returns null if the tables cannot be read. The result refers to `file`, and caches up to
    // `text_memory` bytes of names.
    virtual std::unique_ptr<RuntimeNames> open_names(const ElfFile &file,
                                                     size_t text_memory) const = 0;
    // The address at which a probe counts each call of the function at this address once.
    virtual uint64_t entry_probe_address(const ElfFile &file, uint64_t address) const = 0;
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
