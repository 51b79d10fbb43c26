// SPDX-License-Identifier: MIT
#pragma once

// DWARF is read here, and not with libdw: that exits when an allocation fails, keeps all that it
// has read, and opens whatever path a file names.

#include "binary/elf_file.hpp"

namespace perfattach {

// The debug sections of an ELF file. Plain ones are read as needed, and compressed ones are held.
class DwarfFile {
public:
    enum Part : uint8_t {
        info,
        abbrev,
        line,
        str,
        line_str,
        str_offsets,
        addr,
        ranges,
        rnglists,
        cu_index,
        part_count
    };

    // `suffix` is ".dwo" for a split file. It is false if it has no DWARF, or if that does not fit
    // `memory`, from which it takes what it holds. The ELF file outlives it.
    DwarfFile(const ElfFile &file, std::string_view suffix, size_t &memory);

    explicit operator bool() const { return size(info) != 0; }
    uint64_t size(Part part) const { return parts_[part].size; }

    // Gives the number of bytes. That is 0 at the end, and for good once too much has been read.
    size_t read(Part part, uint64_t position, std::span<uint8_t> out);

private:
    struct Contents {
        uint64_t offset = 0;
        uint64_t size = 0;
        std::vector<uint8_t> inflated;
    };

    bool inflate(const Section &section, Contents &contents, size_t &memory) const;

    const ElfFile &file_;
    std::array<Contents, part_count> parts_;
    uint64_t reads_left_ = uint64_t{1} << 25; // bounds the time that a file can take
};

// Reads a section from some position on. After a failure it stays failed, and gives zeros.
class DwarfCursor {
public:
    DwarfCursor(DwarfFile &file, DwarfFile::Part part, uint64_t position)
        : file_(&file), part_(part), start_(position) {}

    bool failed() const { return failed_; }
    void fail() { failed_ = true; }
    uint64_t position() const { return start_ + used_; }
    void seek(uint64_t position);
    void skip(uint64_t bytes) { seek(position() + bytes); }

    uint8_t byte() { return used_ < size_ || refill() ? buffer_[used_++] : 0; }
    uint64_t fixed(size_t bytes);
    uint64_t leb() { return read_leb(false); }
    int64_t signed_leb() { return static_cast<int64_t>(read_leb(true)); }
    // Cut at FileReader::longest_name.
    std::string text();
    void skip_text();
    // A unit's or a table's first field. Gives its end, and sets the size of its offsets.
    uint64_t length(uint8_t &offset_size);

private:
    bool refill();
    uint64_t read_leb(bool is_signed);

    DwarfFile *file_;
    DwarfFile::Part part_;
    uint64_t start_; // of the buffer
    size_t size_ = 0;
    size_t used_ = 0;
    bool failed_ = false;
    std::array<uint8_t, 256> buffer_;
};

} // namespace perfattach
