// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace perfattach {

// Names a kernel address with a BPF program that formats it with %pS. That costs one lookup,
// whereas /proc/kallsyms prints every symbol, and the kernel knows where each module and BPF
// program ends. It needs Linux 5.13, CAP_BPF and CAP_PERFMON.
class SymbolPrinter {
public:
    // Converts to false if the program cannot be loaded.
    SymbolPrinter();

    explicit operator bool() const { return static_cast<bool>(program_); }

    // Returns "name+0x1a/0x40", with " [module]" for a module, or a number if there is no symbol.
    std::optional<std::string> print(uint64_t address) const;

private:
    Fd text_;
    Fd program_;
};

} // namespace perfattach
