// SPDX-License-Identifier: MIT
#pragma once

#include "process/budget.hpp"
#include "runtimes/cpython/interpreter.hpp"
#include "runtimes/cpython/record.hpp"
#include "runtimes/remote_memory.hpp"
#include "unwind/known_name.hpp"

#include <profiler.h>

#include <unordered_map>

namespace perfattach {

inline constexpr std::string_view cpython_runtime = "cpython";

// The code objects of one process that samples have shown. BPF sends an object's texts until the
// hints say that they are here.
class CodeObjects {
public:
    // `image` is as in CodeVersion.
    CodeObjects(const PythonVersion &version, uint64_t image, std::shared_ptr<profiler_hints> hints,
                Budget &budget);

    // Returns null for a frame that Python itself never shows. The name has no lines if the code
    // object has gone.
    SharedName name_of(const PythonRecord::RecordedFrame &frame, RemoteMemory &memory);

    // Forgets everything, if it is over the budget.
    void fit();

private:
    struct Code {
        SourceLine function;
        std::string table;
        uint64_t table_address;
        uint64_t table_size;
        std::unordered_map<uint32_t, SharedName> names; // by instruction
    };

    Code *find(const PythonRecord::RecordedFrame &frame, RemoteMemory &memory);
    Code &add(uint64_t id, const CodeTexts &texts);
    std::optional<CodeTexts> read(const cpython_frame &frame, RemoteMemory &memory,
                                  cpython_texts &buffer) const;
    uint32_t line_of(Code &code, const cpython_frame &frame, RemoteMemory &memory);
    void charge(size_t bytes) { charge_.set(charge_.bytes() + bytes); }

    const PythonVersion &version_;
    uint64_t image_;
    std::shared_ptr<profiler_hints> hints_;
    const Budget &budget_;
    Budget::Charge charge_;
    std::unordered_map<uint64_t, Code> codes_; // by cpython_code_id()
};

} // namespace perfattach
