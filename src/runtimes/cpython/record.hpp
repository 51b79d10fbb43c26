// SPDX-License-Identifier: MIT
#pragma once

#include <cpython.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace perfattach {

// A code object's fields, with its texts as they lie in the process.
struct CodeTexts {
    cpython_code code;
    std::string_view name;
    std::string_view file;
    std::string_view table;
};

// What BPF has recorded of a thread. It points into the sample.
struct PythonRecord {
    struct RecordedFrame : cpython_frame {
        std::optional<CodeTexts> texts;
    };

    // Returns nullopt if the words are malformed.
    static std::optional<PythonRecord> parse(std::span<const uint64_t> words);

    cpython_record header;
    std::vector<RecordedFrame> frames;
};

// Converts a str's characters to printable UTF-8. It ends with an ellipsis if they were cut.
std::string python_text(std::string_view bytes, cpython_string string);

} // namespace perfattach
