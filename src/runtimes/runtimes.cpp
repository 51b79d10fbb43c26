// SPDX-License-Identifier: MIT
// The table of runtimes. Nothing else outside a runtime's directory names it.
#include "kernel/fs/files.hpp"
#include "kernel/host/threads.hpp"
#include "runtimes/cpython/cpython.hpp"
#include "runtimes/cpython/interpreter.hpp"
#include "runtimes/go/go.hpp"
#include "runtimes/hotspot/hotspot.hpp"
#include "runtimes/jit/jit.hpp"
#include "runtimes/jitdump/jitdump.hpp"
#include "runtimes/otel/process_context.hpp"

#include <fcntl.h>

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

CaptureNeed::CaptureNeed(const ElfFile &file)
    : exists(go_format().recognises(file) || Interpreter(file).size != 0 ||
             HiddenInterpreter(file).size != 0) {}

bool suggests_capture(std::string_view paths) {
    return paths.find("python") != std::string_view::npos;
}

bool own_process_needs_capture(const Kernel &kernel) {
    if (suggests_capture(read_text(kernel.proc("thread-self/maps")).value_or(""))) {
        return true;
    }
    bool is_go = true;
    run_with_own_descriptors("perfattach-file", [&] {
        const Fd program(open(kernel.proc("thread-self/exe").c_str(), O_RDONLY | O_CLOEXEC));
        is_go = !program || go_format().recognises(ElfFile(program));
    });
    return is_go;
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
