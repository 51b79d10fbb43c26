// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"

#include <cpython.h>

namespace perfattach {

// What differs between the minor versions, in their default builds.
struct PythonVersion {
    uint64_t minor;
    cpython_layout layout;
    uint32_t bytecode; // its offset in a code object
};

// Returns null for a version that is not known.
const PythonVersion *find_python_version(uint64_t minor);

// Cheap enough to ask of every binary. It misses a hidden one that was built with tail calls.
bool has_interpreter(const ElfFile &file);

// CPython's interpreter in a binary, as far as the binary exports it.
struct Interpreter {
    explicit Interpreter(const ElfFile &file);

    // Whether the address is in the function that runs bytecode. A compiler may move its rare
    // paths elsewhere.
    bool runs_bytecode_at(uint64_t address) const { return address - start < size; }

    uint64_t start = 0;
    uint64_t size = 0; // 0 if the binary has none
    const PythonVersion *version = nullptr;

protected:
    Interpreter() = default;
    void read(const ElfFile &file, bool from_exports);
};

// The same in a program that embeds CPython and does not export it. It is slower to find.
struct HiddenInterpreter : Interpreter {
    explicit HiddenInterpreter(const ElfFile &file) { read(file, false); }
};

} // namespace perfattach
