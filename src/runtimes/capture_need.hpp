// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "kernel/kernel.hpp"

namespace perfattach {

// Whether a file has a runtime for which BPF captures more than the native stack.
class CaptureNeed {
public:
    explicit CaptureNeed(const ElfFile &file);

    // CPython's frames are of no use without a stack copy.
    bool exists(bool copies_stacks) const { return is_go_ || (is_cpython_ && copies_stacks); }

private:
    bool is_go_;
    bool is_cpython_;
};

// A guess of that with stack copies, for a file that has not been opened.
bool suggests_capture(std::string_view path);
// For all that the calling process has mapped.
bool own_process_needs_capture(const Kernel &kernel, bool copies_stacks);

} // namespace perfattach
