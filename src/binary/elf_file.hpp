// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/file_reader.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct Elf;

namespace perfattach {

struct Section {
    std::string_view name;
    uint32_t type = 0;
    uint32_t link = 0;
    uint64_t flags = 0;
    uint64_t address = 0;
    uint64_t offset = 0;
    uint64_t size = 0; // clamped to what the file holds
    uint64_t entry_size = 0;
};

// A PT_LOAD segment.
struct Segment {
    uint64_t address;
    uint64_t offset;
    uint64_t size;
    bool is_code;
};

// Converts a virtual address to its file offset.
std::optional<uint64_t> file_offset_in(std::span<const Segment> segments, uint64_t address);

// An ELF file, read with read calls: a mapped file that gets truncated raises SIGBUS in the host.
// Only the headers are kept in memory. Not thread-safe.
class ElfFile {
public:
    // Converts to false, with no sections or segments, unless `file` is an ELF file in this
    // machine's byte order. `file` must outlive this object.
    explicit ElfFile(const Fd &file);

    explicit operator bool() const { return elf_ != nullptr; }
    Elf *handle() const { return elf_.get(); }
    FileReader &reader() const { return reader_; }
    uint16_t machine() const { return machine_; }
    size_t word_size() const { return word_size_; }

    // In the order of their indexes.
    std::span<const Section> sections() const { return sections_; }
    const std::vector<Segment> &segments() const { return segments_; }
    // Both return the first matching section that is not empty, or null.
    const Section *section(std::string_view name) const;
    const Section *section_of_type(uint32_t type) const;
    // Returns the section that `from` names in sh_link, or null.
    const Section *linked(const Section &from) const;

    // The most that it holds, with what libelf keeps.
    size_t memory() const;

    // In hexadecimal, or "".
    std::string build_id() const;

    // Converts a file offset in a code segment to its virtual address.
    std::optional<uint64_t> address_of(uint64_t file_offset) const;
    std::optional<uint64_t> file_offset(uint64_t address) const {
        return file_offset_in(segments_, address);
    }

private:
    void read_headers(const Fd &file);
    void read_sections(uint64_t file_size);

    mutable FileReader reader_;
    std::unique_ptr<Elf, int (*)(Elf *)> elf_;
    uint16_t machine_ = 0;
    size_t word_size_ = 0;
    std::vector<Section> sections_;
    std::vector<Segment> segments_;
};

// Returns the GNU build id from the notes in this file range, in hexadecimal, or "".
std::string find_build_id(FileReader &file, uint64_t offset, uint64_t size);

} // namespace perfattach
