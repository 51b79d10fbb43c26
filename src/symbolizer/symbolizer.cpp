// SPDX-License-Identifier: MIT
#include "symbolizer/symbolizer.hpp"

#include "kernel/clock.hpp"

namespace perfattach {
namespace {

size_t memory_of(const perfattach_symbolizer_opts &opts) {
    constexpr uint64_t mebibyte = 1 << 20;
    if (opts.memory_budget != 0 && opts.memory_budget < 4 * mebibyte) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT,
                    "the memory budget of {} bytes is below the least, 4 MiB", opts.memory_budget);
    }
    return std::min<uint64_t>(opts.memory_budget != 0 ? opts.memory_budget : 256 * mebibyte,
                              SIZE_MAX);
}

} // namespace

Symbolizer::Symbolizer(const Kernel &kernel, const perfattach_symbolizer_opts &opts)
    : shared_(kernel, memory_of(opts), (opts.flags & PERFATTACH_SYMBOLIZER_NO_LINES) == 0,
              std::chrono::milliseconds(opts.timeout_ms != 0 ? opts.timeout_ms : 60'000)),
      workers_({.evict = [this] { return evict_unused(); },
                .finish =
                    [this] {
                        shared_.modules.close_all();
                        shared_.kernel_symbols = KernelSymbols(shared_.kernel);
                    }},
               0) {}

bool Symbolizer::evict_unused() noexcept {
    try {
        const bool has_files = shared_.modules.close_unused(60 * second);
        return shared_.processes.evict_unused() || has_files;
    } catch (const std::exception &) {
        return true;
    }
}

Names Symbolizer::name(NameRequest request) {
    fork_guard_.require();
    // After a timeout the worker goes on, so it shares what it uses.
    const auto call = std::make_shared<std::pair<NameRequest, Names>>(std::move(request), Names());
    if (!workers_.run([this, call] { call->second = AddressNamer(shared_, call->first).run(); },
                      std::chrono::nanoseconds(shared_.timeout).count())) {
        throw Error(ETIMEDOUT, PERFATTACH_REASON_BUSY,
                    "the addresses were not named within {} ms, as a file is slow to read; raise "
                    "the timeout",
                    shared_.timeout.count());
    }
    return std::move(call->second);
}

} // namespace perfattach
