// SPDX-License-Identifier: MIT
#include "runtimes/capture_need.hpp"

#include "binary/mappings.hpp"
#include "kernel/host/threads.hpp"
#include "runtimes/cpython/interpreter.hpp"
#include "runtimes/go/go.hpp"

#include <fcntl.h>

#include <set>

namespace perfattach {

CaptureNeed::CaptureNeed(const ElfFile &file)
    : is_go_(go_format().recognises(file)), is_cpython_(has_interpreter(file)) {}

bool suggests_capture(std::string_view path) {
    return path.find("python") != std::string_view::npos;
}

// In doubt it says yes, also if that is quicker than to read the files.
bool own_process_needs_capture(const Kernel &kernel, bool copies_stacks) {
    constexpr size_t most_files = 64;
    std::set<std::string> paths;
    bool needs = false;
    for_each_mapping(kernel.proc("thread-self/maps"), [&](MapsLine &line) {
        if (line.is_code && line.extent.inode != 0) {
            needs =
                (copies_stacks && suggests_capture(line.extent.path)) || paths.size() == most_files;
            paths.insert(std::move(line.extent.path));
        }
        return !needs;
    });
    if (needs) {
        return true;
    }
    run_with_own_descriptors("perfattach-file", [&] {
        needs = std::ranges::any_of(paths, [&](const std::string &path) {
            const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
            return !file || CaptureNeed(ElfFile(file)).exists(copies_stacks);
        });
    });
    return needs;
}

} // namespace perfattach
