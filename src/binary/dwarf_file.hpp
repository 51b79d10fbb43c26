// SPDX-License-Identifier: MIT
#pragma once

// libdw is not used, as it exits when an allocation fails, keeps everything that it has read, and
// opens any path that a file names.

#include "binary/elf_file.hpp"

namespace perfattach {

// An ELF file's debug sections. Compressed ones are inflated into memory; others are read on
// demand.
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

    // `suffix` is ".dwo" for a split file. Subtracts the bytes that it holds from `memory`.
    // Converts to false if there is no DWARF, or it does not fit. `file` must outlive this object.
    DwarfFile(const ElfFile &file, std::string_view suffix, size_t &memory);

    explicit operator bool() const { return size(info) != 0; }
    // Starts the limit on reads afresh, for a new batch of addresses.
    void allow_reads() { reads_left_ = most_reads; }
    uint64_t size(Part part) const { return parts_[part].size; }

    // Returns the number of bytes read: 0 at the end, and always 0 once the read limit is reached.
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
    static constexpr uint64_t most_reads = uint64_t{1} << 25; // bounds the time spent on one file
    uint64_t reads_left_ = most_reads;
};

// Reads a section sequentially. After a failure it stays failed, and returns zeros.
class DwarfCursor {
public:
    DwarfCursor(DwarfFile &file, DwarfFile::Part part, uint64_t position)
        : file_(&file), part_(part), start_(position) {}

    bool failed() const { return failed_; }
    void fail() { failed_ = true; }
    uint64_t position() const { return start_ + used_; }
    void seek(uint64_t position) {
        if (position - start_ <= size_) {
            used_ = position - start_;
        } else {
            start_ = position;
            size_ = used_ = 0;
        }
    }
    void skip(uint64_t bytes) { seek(position() + bytes); }

    uint8_t byte() { return used_ < size_ || refill() ? buffer_[used_++] : 0; }
    uint64_t fixed(size_t bytes);
    uint64_t leb() {
        return used_ < size_ && buffer_[used_] < 0x80 ? buffer_[used_++] : read_leb(false);
    }
    int64_t signed_leb() { return static_cast<int64_t>(read_leb(true)); }
    // Truncated to FileReader::longest_name.
    std::string text();
    void skip_text();
    // Reads a unit's or table's initial length. Returns its end position, and sets `offset_size`.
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
