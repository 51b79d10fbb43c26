// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace perfattach {

// Asks the kernel what is at one of its addresses, through a BPF program that formats it with %pS.
// That takes a search in the kernel's tables, where /proc/kallsyms would print them whole, and it
// knows where each module and BPF program ends. It needs Linux 5.13, CAP_BPF and CAP_PERFMON.
class SymbolPrinter {
public:
    // It is false if the program cannot be loaded.
    SymbolPrinter();

    explicit operator bool() const { return static_cast<bool>(program_); }

    // "name+0x1a/0x40", then " [module]" if it is in one. An address without a symbol is a number.
    std::optional<std::string> print(uint64_t address) const;

private:
    Fd text_;
    Fd program_;
};

} // namespace perfattach
