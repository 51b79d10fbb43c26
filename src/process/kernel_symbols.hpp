// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "binary/symbol.hpp"
#include "kernel/bpf/symbol_printer.hpp"
#include "kernel/kernel.hpp"

#include <map>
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
    explicit KernelSymbols(const Kernel &kernel) : kernel_(&kernel) {}

    // Returns a symbol for each address. The addresses must be in ascending order.
    std::vector<KernelSymbol> name(std::span<const uint64_t> addresses);

    // Why the last call could name nothing, and the remedy.
    std::optional<Error> why_unavailable() const { return why_unavailable_; }

    // The running kernel's build id in hexadecimal, or "".
    std::string build_id() const;

private:
    struct Function {
        uint64_t start;
        std::string name;
    };

    bool ask_kernel(std::span<const uint64_t> addresses, std::span<KernelSymbol> symbols);
    bool recall(std::span<const uint64_t> addresses, std::span<KernelSymbol> symbols) const;
    void read_list(const Fd &list, std::span<const uint64_t> addresses,
                   std::span<KernelSymbol> symbols);

    const Kernel *kernel_;
    std::optional<Error> why_unavailable_;
    std::optional<SymbolPrinter> printer_;
    std::map<uint64_t, Function> remembered_; // by end address; excludes modules
};

} // namespace perfattach
