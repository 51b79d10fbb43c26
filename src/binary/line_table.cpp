// SPDX-License-Identifier: MIT
#include "binary/line_table.hpp"

#include <dwarf.h>

namespace perfattach {
namespace {

constexpr size_t most_files = 1 << 15;

std::string below(const std::string &directory, const std::string &path) {
    return directory.empty() || path.starts_with('/') ? path : directory + "/" + path;
}

} // namespace

LineTable::LineTable(const DwarfUnit &unit)
    : unit_(unit), unit_directory_(unit.text(unit.root().directory)) {
    DwarfCursor cursor(unit.file(), DwarfFile::line, unit.root().line_table.number);
    uint8_t offset_size = 4;
    const uint64_t end = cursor.length(offset_size);
    const uint64_t version = cursor.fixed(2);
    cursor.skip(version >= 5 ? 2 : 0); // the sizes of an address and of a segment
    const uint64_t header_size = cursor.fixed(offset_size);
    program_ = cursor.position() + header_size;
    instruction_size_ = cursor.byte();
    cursor.skip(version >= 4 ? 2
                             : 1); // operations per instruction, and whether rows are statements
    line_base_ = static_cast<int8_t>(cursor.byte());
    line_range_ = cursor.byte();
    operand_counts_.resize(std::max<uint8_t>(cursor.byte(), 1) - 1);
    for (uint8_t &count : operand_counts_) {
        count = cursor.byte();
    }
    directories_ =
        version >= 5 ? read_entries(cursor, offset_size) : read_old_entries(cursor, false);
    files_ = version >= 5 ? read_entries(cursor, offset_size) : read_old_entries(cursor, true);
    const bool is_valid = version >= 2 && version <= 5 && line_range_ != 0 && !cursor.failed();
    end_ = unit.root().line_table && is_valid ? end : 0;
}

std::vector<LineTable::Entry> LineTable::read_entries(DwarfCursor &cursor,
                                                      uint8_t offset_size) const {
    std::vector<std::pair<uint64_t, uint64_t>> columns(cursor.byte());
    for (auto &[content, form] : columns) {
        content = cursor.leb();
        form = cursor.leb();
    }
    const uint64_t count = cursor.leb();
    if (count > most_files) {
        cursor.fail();
        return {};
    }
    std::vector<Entry> entries(count);
    for (Entry &entry : entries) {
        for (const auto &[content, form] : columns) {
            const DwarfValue value = unit_.read_value(cursor, form, offset_size);
            entry.name = content == DW_LNCT_path ? value : entry.name;
            entry.directory = content == DW_LNCT_directory_index ? value.number : entry.directory;
        }
    }
    return entries;
}

// Before DWARF 5, entries are numbered from 1, and directory 0 is the unit's.
std::vector<LineTable::Entry> LineTable::read_old_entries(DwarfCursor &cursor, bool are_files) {
    std::vector<Entry> entries(1);
    for (uint64_t at = cursor.position(); cursor.byte() != 0; at = cursor.position()) {
        if (entries.size() > most_files) {
            cursor.fail();
            break;
        }
        cursor.skip_text();
        entries.push_back({{DwarfValue::Kind::text, at}, are_files ? cursor.leb() : 0});
        if (are_files) {
            cursor.leb(); // its time
            cursor.leb(); // its size
        }
    }
    return entries;
}

std::string LineTable::path_of(uint64_t file) const {
    std::string name = file < files_.size() ? unit_.text(files_[file].name, DwarfFile::line) : "";
    if (name.empty() || files_[file].directory >= directories_.size()) {
        return name;
    }
    const DwarfValue directory = directories_[files_[file].directory].name;
    const std::string path =
        below(directory ? unit_.text(directory, DwarfFile::line) : unit_directory_, name);
    // Reproducible builds record a relative unit directory, so the path cannot be made absolute.
    return unit_directory_.starts_with('/') ? below(unit_directory_, path) : path;
}

void LineTable::for_each_row(const std::function<void(const Row &)> &visit) const {
    const unsigned first_special = operand_counts_.size() + 1;
    DwarfCursor cursor(unit_.file(), DwarfFile::line, program_);
    Row now;
    std::optional<Row> last;
    // Linkers move the code that they discard to address 0.
    bool is_discarded = true;
    const auto add_row = [&] {
        if (last && last->start < now.start && !is_discarded) {
            last->end = now.start;
            visit(*last);
        }
        last = now;
    };
    const auto advance = [&](uint64_t instructions) {
        now.start += instructions * instruction_size_;
    };
    const auto run_extended = [&] {
        const uint64_t size = cursor.leb();
        const uint64_t next = cursor.position() + std::min<uint64_t>(size, UINT32_MAX);
        const uint8_t opcode = cursor.byte();
        if (opcode == DW_LNE_end_sequence) {
            add_row();
            now = {};
            last.reset();
        } else if (opcode == DW_LNE_set_address) {
            now.start = cursor.fixed(unit_.address_size());
            is_discarded = now.start == 0 || now.start == UINT64_MAX;
        }
        cursor.seek(next);
    };
    while (cursor.position() < end_ && !cursor.failed()) {
        const uint8_t opcode = cursor.byte();
        if (opcode >= first_special) {
            advance((opcode - first_special) / line_range_);
            now.line += line_base_ + static_cast<int64_t>((opcode - first_special) % line_range_);
            add_row();
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended();
            break;
        case DW_LNS_copy:
            add_row();
            break;
        case DW_LNS_advance_pc:
            advance(cursor.leb());
            break;
        case DW_LNS_advance_line:
            now.line += cursor.signed_leb();
            break;
        case DW_LNS_set_file:
            now.file = cursor.leb();
            break;
        case DW_LNS_const_add_pc:
            advance((UINT8_MAX - first_special) / line_range_);
            break;
        case DW_LNS_fixed_advance_pc:
            now.start += cursor.fixed(2);
            break;
        default:
            for (int operand = 0; operand < operand_counts_[opcode - 1]; operand++) {
                cursor.leb();
            }
        }
    }
}

} // namespace perfattach
