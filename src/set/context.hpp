// SPDX-License-Identifier: MIT
#pragma once

#include "set/covered_cpus.hpp"
#include "set/target.hpp"

namespace perfattach {

enum class Phase { stopped, awaiting_exec, running };

// What all parts of one set share. The members refer to each other, so it never moves.
struct Context {
    Context(const Kernel &machine, SetOptions wanted)
        : kernel(machine), options(std::move(wanted)), covered_cpus(kernel, options),
          target(kernel, options),
          phase(options.has(PERF_SET_START_ON_EXEC) ? Phase::awaiting_exec : Phase::stopped) {}
    Context(const Context &) = delete;

    const Kernel &kernel;
    const SetOptions options;
    CoveredCpus covered_cpus;
    Target target;
    Phase phase;
    // Inherited events report each thread's counts at its exit, and are bound to CPUs for that.
    bool reports_exits = false;
};

} // namespace perfattach
