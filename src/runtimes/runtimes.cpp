// SPDX-License-Identifier: MIT
// The table of runtimes. Nothing else outside a runtime's directory names it.
#include "binary/mappings.hpp"
#include "kernel/host/threads.hpp"
#include "runtimes/cpython/cpython.hpp"
#include "runtimes/cpython/interpreter.hpp"
#include "runtimes/go/go.hpp"
#include "runtimes/hotspot/hotspot.hpp"
#include "runtimes/jit/jit.hpp"
#include "runtimes/jitdump/jitdump.hpp"
#include "runtimes/otel/process_context.hpp"

#include <fcntl.h>

#include <set>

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
    : exists(go_format().recognises(file) || has_interpreter(file)) {}

bool suggests_capture(std::string_view path) {
    return path.find("python") != std::string_view::npos;
}

// In doubt it says yes, also if that is quicker than to read the files.
bool own_process_needs_capture(const Kernel &kernel) {
    constexpr size_t most_files = 64;
    std::set<std::string> paths;
    bool needs = false;
    for_each_mapping(kernel.proc("thread-self/maps"), [&](MapsLine &line) {
        if (line.is_code && line.extent.inode != 0) {
            needs = suggests_capture(line.extent.path) || paths.size() == most_files;
            paths.insert(std::move(line.extent.path));
        }
        return !needs;
    });
    run_with_own_descriptors("perfattach-file", [&] {
        needs = needs || std::ranges::any_of(paths, [](const std::string &path) {
                    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
                    return !file || CaptureNeed(ElfFile(file)).exists;
                });
    });
    return needs;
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
