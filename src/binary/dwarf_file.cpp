// SPDX-License-Identifier: MIT
#include "binary/dwarf_file.hpp"

#include "base/arithmetic.hpp"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace perfattach {
namespace {

constexpr uint32_t compressed_with_zstd = 2; // ELFCOMPRESS_ZSTD

bool decompress(uint32_t method, std::span<const uint8_t> in, std::span<uint8_t> out) {
    if (method == compressed_with_zstd) {
        return ZSTD_decompress(out.data(), out.size(), in.data(), in.size()) == out.size();
    }
    uLongf size = out.size();
    return method == ELFCOMPRESS_ZLIB &&
           uncompress(out.data(), &size, in.data(), in.size()) == Z_OK && size == out.size();
}

} // namespace

DwarfFile::DwarfFile(const ElfFile &file, std::string_view suffix, size_t &memory) : file_(file) {
    constexpr std::array<std::string_view, part_count> names{
        "info",        "abbrev", "line",   "str",      "line_str",
        "str_offsets", "addr",   "ranges", "rnglists", "cu_index"};
    size_t left = memory;
    for (size_t part = 0; part < part_count; part++) {
        const std::string name = ".debug_" + std::string(names[part]);
        const Section *section = file.section(part == cu_index ? name : name + std::string(suffix));
        if (section && (section->flags & SHF_COMPRESSED) == 0) {
            parts_[part] = {section->offset, section->size};
        } else if (section && !inflate(*section, parts_[part], left)) {
            parts_ = {};
            return;
        }
    }
    memory = left;
}

bool DwarfFile::inflate(const Section &section, Contents &contents, size_t &memory) const {
    FileReader &reader = file_.reader();
    const size_t word = file_.word_size();
    const size_t header = word == 8 ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
    contents.size = reader.word(section.offset + word, word);
    if (section.size < header || saturating_add(section.size, contents.size) > memory) {
        return false;
    }
    std::vector<uint8_t> packed(section.size - header);
    reader.read(section.offset + header, packed.data(), packed.size());
    contents.inflated.resize(contents.size);
    memory -= contents.size;
    return decompress(reader.get<uint32_t>(section.offset), packed, contents.inflated);
}

size_t DwarfFile::read(Part part, uint64_t position, std::span<uint8_t> out) {
    const Contents &contents = parts_[part];
    if (position >= contents.size || reads_left_ == 0) {
        return 0;
    }
    reads_left_--;
    const size_t size = std::min<uint64_t>(out.size(), contents.size - position);
    if (contents.inflated.empty()) {
        return file_.reader().read(contents.offset + position, out.data(), size);
    }
    std::memcpy(out.data(), &contents.inflated[position], size);
    return size;
}

bool DwarfCursor::refill() {
    start_ = position();
    used_ = 0;
    size_ = failed_ ? 0 : file_->read(part_, start_, buffer_);
    failed_ = size_ == 0;
    return !failed_;
}

// ElfFile accepts only files in this machine's byte order.
uint64_t DwarfCursor::fixed(size_t bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < std::min<size_t>(bytes, sizeof value); i++) {
        value = std::endian::native == std::endian::little ? value | uint64_t{byte()} << (8 * i)
                                                           : value << 8 | byte();
    }
    return value;
}

uint64_t DwarfCursor::read_leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t next = byte();
        value |= uint64_t{next & 0x7fU} << shift;
        if (next < 0x80) {
            const bool is_negative = is_signed && (next & 0x40) != 0 && shift + 7 < 64;
            return is_negative ? value | UINT64_MAX << (shift + 7) : value;
        }
    }
    fail();
    return 0;
}

std::string DwarfCursor::text() {
    std::string text;
    for (char letter = 0; text.size() < FileReader::longest_name && (letter = char(byte())) != 0;) {
        text += letter;
    }
    return failed_ ? "" : text;
}

void DwarfCursor::skip_text() {
    while (byte() != 0) {
    }
}

uint64_t DwarfCursor::length(uint8_t &offset_size) {
    const uint64_t first = fixed(4);
    offset_size = first == UINT32_MAX ? 8 : 4;
    const uint64_t bytes = offset_size == 8 ? fixed(8) : first;
    failed_ |= bytes == 0 || bytes > file_->size(part_);
    return position() + bytes;
}

} // namespace perfattach
