// SPDX-License-Identifier: MIT
// The table of runtimes. Outside a runtime's directory, only capture_need.cpp also names it.
#include "runtimes/cpython/cpython.hpp"
#include "runtimes/go/go.hpp"
#include "runtimes/hotspot/hotspot.hpp"
#include "runtimes/jit/jit.hpp"
#include "runtimes/jitdump/jitdump.hpp"
#include "runtimes/otel/process_context.hpp"

namespace perfattach {
namespace {

struct KnownRuntime {
    std::unique_ptr<Runtime> (*make)(const RuntimeContext &context);
    const RuntimeFormat &(*format)(); // null if its code is in no ELF file
};

// They get a sample's frames in this order.
constexpr auto known_runtimes = std::to_array<KnownRuntime>({
    {make_cpython_runtime, nullptr},
    {make_go_runtime, go_format},
    {make_hotspot_runtime, nullptr},
    {make_otel_runtime, nullptr},
    {make_jitdump_runtime, nullptr},
    {make_jit_runtime, nullptr},
});

} // namespace

std::vector<std::unique_ptr<Runtime>> make_runtimes(const RuntimeContext &context) {
    std::vector<std::unique_ptr<Runtime>> runtimes;
    runtimes.reserve(known_runtimes.size());
    for (const KnownRuntime &known : known_runtimes) {
        runtimes.push_back(known.make(context));
    }
    return runtimes;
}

const RuntimeFormat *find_runtime_format(const ElfFile &file) {
    for (const KnownRuntime &known : known_runtimes) {
        if (known.format && known.format().recognises(file)) {
            return &known.format();
        }
    }
    return nullptr;
}

} // namespace perfattach
