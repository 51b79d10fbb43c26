// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "binary/symbol.hpp"
#include "kernel/kernel.hpp"

#include <optional>
#include <span>

namespace perfattach {

struct KernelSymbol {
    Symbol symbol;
    std::string module; // "" for the kernel itself, "bpf" for a BPF program
};

// Names for kernel addresses. It lives as long as its profiler, and one thread uses it at a time.
class KernelSymbols {
public:
    explicit KernelSymbols(const Kernel &kernel);

    // A symbol for each of the addresses, which ascend.
    std::vector<KernelSymbol> name(std::span<const uint64_t> addresses);

    // Why the last call could name nothing, and the remedy.
    std::optional<Error> obstacle() const;

    // The running kernel's, in hexadecimal, or "".
    std::string build_id() const;
};

} // namespace perfattach
