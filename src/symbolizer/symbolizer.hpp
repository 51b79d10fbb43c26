// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/fork_guard.hpp"
#include "profiler/workers.hpp"
#include "symbolizer/address_namer.hpp"

namespace perfattach {

// A perfattach_symbolizer. It reads files on its workers, so the host keeps its POSIX locks.
class Symbolizer {
public:
    static constexpr uint32_t known_flags = PERFATTACH_SYMBOLIZER_NO_LINES;

    Symbolizer(const Kernel &kernel, const perfattach_symbolizer_opts &opts);

    // Any thread may call it.
    Names name(NameRequest request);

    // Returns false in a forked child, or if a worker is stuck. It must then not be destroyed.
    bool stop() noexcept { return fork_guard_.is_ours() && workers_.stop(); }

private:
    bool evict_unused() noexcept;

    ForkGuard fork_guard_{"symbolizer"};
    AddressNamer::Shared shared_;
    Workers workers_;
};

} // namespace perfattach
