// SPDX-License-Identifier: MIT
#include "runtimes/jitdump/records.hpp"

namespace perfattach::jitdump {
namespace {

// The file's name follows.
struct DebugEntry {
    uint64_t address;
    uint32_t line;
    uint32_t column;
};

// V8 and LLVM add the size of an ELF header to each address, as `perf inject` once needed. Others
// do not. Returns nullopt if the first entry does not show which it is.
std::optional<uint64_t> bias_of_entries(const FileHeader &header, uint64_t first_offset) {
    constexpr uint64_t elf_header = 64;
    if (first_offset < elf_header) {
        return 0;
    }
    return header.is_from_v8() ? std::optional(elf_header) : std::nullopt;
}

} // namespace

std::string read_name(FileReader &file, uint64_t load) {
    const auto header = file.get<RecordHeader>(load);
    std::string name = file.text(load + sizeof(CodeLoad));
    return header.type == code_load && sizeof(CodeLoad) + name.size() < header.size ? name : "";
}

std::optional<uint64_t> find_code_bytes(FileReader &file, uint64_t load) {
    const auto record = file.get<CodeLoad>(load);
    const size_t name = read_name(file, load).size();
    const uint64_t before = sizeof record + name + 1;
    return name < FileReader::longest_name && before + record.size <= record.header.size
               ? std::optional(load + before)
               : std::nullopt;
}

std::vector<SourceLine> read_lines(FileReader &file, uint64_t debug, uint64_t code_size,
                                   std::span<const uint64_t> offsets, uint64_t &steps) {
    const auto record = file.get<DebugInfo>(debug);
    const uint64_t end = debug + record.header.size;
    uint64_t at = debug + sizeof record;
    const auto bias =
        bias_of_entries(file.get<FileHeader>(0), file.get<DebugEntry>(at).address - record.start);
    if (!bias) {
        return {};
    }
    std::vector<SourceLine> lines;
    SourceLine current;
    uint64_t previous = 0;
    for (uint64_t left = record.entries; left > 0; left--) {
        const auto entry = file.get<DebugEntry>(at);
        const uint64_t offset = entry.address - record.start - *bias;
        std::string name = file.text(at + sizeof entry);
        at += sizeof entry + name.size() + 1;
        steps -= std::min<uint64_t>(steps, 1 + (name.size() / 64));
        if (steps == 0 || at > end || offset < previous || offset > code_size) {
            return {};
        }
        while (lines.size() < offsets.size() && offsets[lines.size()] < offset) {
            lines.push_back(current);
        }
        // This byte stands for the previous entry's name.
        if (name != "\xff" && name != current.source_file.view()) {
            current.source_file = std::move(name);
        }
        current.number = entry.line;
        previous = offset;
    }
    // Only padding may be left. Node 20 often writes stray memory as the file names.
    lines.resize(end - at < sizeof(uint64_t) ? offsets.size() : 0, current);
    return lines;
}

} // namespace perfattach::jitdump
