// SPDX-License-Identifier: MIT
#pragma once

#include "binary/file_reader.hpp"
#include "binary/symbol.hpp"

#include <optional>
#include <span>

// The layout of a jitdump file, from Linux's tools/perf/Documentation/jitdump-specification.txt.
namespace perfattach::jitdump {

struct FileHeader {
    uint32_t magic;
    uint32_t version;
    uint32_t size;
    uint32_t machine;
    uint32_t padding;
    uint32_t pid;
    uint64_t time; // some writers use the wall clock here
    uint64_t flags;

    // The only flag says that times are from the CPU's counter, which samples do not have.
    bool is_known() const {
        return magic == 0x4a695444 && version == 1 && size >= sizeof *this && flags == 0;
    }
    bool is_from_v8() const { return padding == 0xdeadbeef; }

    bool operator==(const FileHeader &) const = default;
};

enum RecordType : uint8_t { code_load, code_move, debug_info };

struct RecordHeader {
    uint32_t type;
    uint32_t size; // with this header
    uint64_t time;
};

// The name and the code's bytes follow.
struct CodeLoad {
    RecordHeader header;
    uint32_t pid;
    uint32_t tid;
    uint64_t vma;
    uint64_t start;
    uint64_t size;
    uint64_t index;
};

struct CodeMove {
    RecordHeader header;
    uint32_t pid;
    uint32_t tid;
    uint64_t vma;
    uint64_t old_start;
    uint64_t start;
    uint64_t size;
    uint64_t index;
};

// It comes before its CodeLoad. The entries follow.
struct DebugInfo {
    RecordHeader header;
    uint64_t start;
    uint64_t entries;
};

// In these, `load` and `debug` are the records' offsets in the file.

// Returns "" if the record has none.
std::string read_name(FileReader &file, uint64_t load);

// Returns the offset of the code's bytes, or nullopt if the writer has left them out.
std::optional<uint64_t> find_code_bytes(FileReader &file, uint64_t load);

// Returns a file and line for each of the ascending offsets in code of this size, or an empty
// vector if the record makes no sense. Each entry uses some of `steps`.
std::vector<SourceLine> read_lines(FileReader &file, uint64_t debug, uint64_t code_size,
                                   std::span<const uint64_t> offsets, uint64_t &steps);

} // namespace perfattach::jitdump
