// SPDX-License-Identifier: MIT
#include "runtimes/cpython/interpreter.hpp"

#include "binary/exports.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr const char *bytecode_function = "_PyEval_EvalFrameDefault";

constexpr auto python_versions = std::to_array<PythonVersion>({
    {11, CPYTHON_3_11, 184},
    {12, CPYTHON_3_12, 192},
    {13, CPYTHON_3_13_ON, 200},
    {14, CPYTHON_3_13_ON, 208},
});

} // namespace

const PythonVersion *find_python_version(uint64_t minor) {
    const auto *found = std::ranges::find(python_versions, minor, &PythonVersion::minor);
    return found != python_versions.end() ? found : nullptr;
}

bool has_interpreter(const ElfFile &file) {
    constexpr uint64_t least_size = 8192;
    return find_export(file, bytecode_function) || find_symbol(file, bytecode_function, least_size);
}

Interpreter::Interpreter(const ElfFile &file) {
    read(file, true);
}

void Interpreter::read(const ElfFile &file, bool from_exports) {
    const auto find = [&](const char *name) {
        return from_exports ? find_export(file, name) : find_symbol(file, name);
    };
    const auto word_of = [&](const char *name, uint64_t index) {
        const auto symbol = find(name);
        const auto offset = symbol ? file.file_offset(symbol->st_value) : std::nullopt;
        return offset ? file.reader().get<uint64_t>(*offset + (8 * index)) : 0;
    };
    const auto function = find(bytecode_function);
    if (!function) {
        return;
    }
    start = function->st_value;
    size = function->st_size;
    // Its bytes are the major, minor and micro versions, and the release level. Layouts are fixed
    // from the first release candidate on.
    constexpr uint64_t release_candidate = 0xc0;
    const uint64_t number = word_of("Py_Version", 0);
    const uint64_t minor = (number >> 16) & 0xff;
    const bool is_free_threaded = minor >= 13 && word_of("_PyRuntime", 2) != 0;
    if (number >> 24 == 3 && (number & 0xff) >= release_candidate && !is_free_threaded) {
        version = find_python_version(minor);
    }
}

} // namespace perfattach
