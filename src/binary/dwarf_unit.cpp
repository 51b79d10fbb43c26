// SPDX-License-Identifier: MIT
#include "binary/dwarf_unit.hpp"

#include <dwarf.h>

namespace perfattach {
namespace {

using ValueKind = DwarfValue::Kind;

DwarfValue Die::*field_for(uint64_t attribute) {
    switch (attribute) {
    case DW_AT_name:
        return &Die::name;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return &Die::linkage_name;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return &Die::origin;
    case DW_AT_sibling:
        return &Die::sibling;
    case DW_AT_low_pc:
        return &Die::low_pc;
    case DW_AT_high_pc:
        return &Die::high_pc;
    case DW_AT_ranges:
        return &Die::ranges;
    case DW_AT_call_file:
        return &Die::call_file;
    case DW_AT_call_line:
        return &Die::call_line;
    case DW_AT_stmt_list:
        return &Die::line_table;
    case DW_AT_comp_dir:
        return &Die::directory;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return &Die::split_name;
    case DW_AT_GNU_dwo_id:
        return &Die::split_id;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return &Die::addr_base;
    case DW_AT_str_offsets_base:
        return &Die::str_offsets_base;
    case DW_AT_rnglists_base:
        return &Die::rnglists_base;
    case DW_AT_GNU_ranges_base:
        return &Die::split_ranges_base;
    default:
        return nullptr;
    }
}

} // namespace

DwarfUnit::DwarfUnit(DwarfFile &file, DwarfFile *shared, uint64_t offset, const DwarfUnit *skeleton,
                     const Contributions &contributions)
    : file_(file), shared_(shared), skeleton_(skeleton), offset_(offset) {
    DwarfCursor cursor(file, DwarfFile::info, offset);
    const uint64_t end = cursor.length(offset_size_);
    end_ = cursor.failed() ? offset : end;
    version_ = cursor.fixed(2);
    const uint8_t type = version_ >= 5 ? cursor.byte() : uint8_t{DW_UT_compile};
    address_size_ = version_ >= 5 ? cursor.byte() : 0;
    const uint64_t table = cursor.fixed(offset_size_) + contributions[DwarfFile::abbrev];
    address_size_ = version_ >= 5 ? address_size_ : cursor.byte();
    split_id_ = type == DW_UT_skeleton || type == DW_UT_split_compile ? cursor.fixed(8) : 0;
    if (cursor.failed() || version_ < 2 || version_ > 5 || type == DW_UT_type ||
        type == DW_UT_split_type || (address_size_ != 4 && address_size_ != 8)) {
        return;
    }
    unread_abbreviations_.emplace(file, DwarfFile::abbrev, table);
    root_ = read_die(cursor);
    first_child_ = cursor.position();
    split_id_ = root_.split_id ? root_.split_id.number : split_id_;
    str_offsets_base_ = root_.str_offsets_base.number;
    rnglists_base_ = root_.rnglists_base.number;
    // A split unit's tables begin after their headers, which exist only from DWARF 5 on.
    if (skeleton) {
        const uint64_t length = offset_size_ == 8 ? 12 : 4;
        str_offsets_base_ =
            contributions[DwarfFile::str_offsets] + (version_ >= 5 ? length + 4 : 0);
        rnglists_base_ = contributions[DwarfFile::rnglists] + length + 8;
    }
}

// Returns false if there are too many.
bool DwarfUnit::read_attributes(DwarfCursor &cursor, Abbreviation &entry) {
    constexpr size_t most_attributes = 128;
    while (attributes_left_ > 0 && entry.attributes.size() <= most_attributes) {
        attributes_left_--;
        const uint64_t attribute = cursor.leb();
        const uint64_t form = cursor.leb();
        if (form == 0) {
            return true;
        }
        entry.attributes.push_back(
            {form, form == DW_FORM_implicit_const ? cursor.signed_leb() : 0, field_for(attribute)});
        const auto size = entry.fixed_size ? size_of(form) : std::nullopt;
        entry.fixed_size = size ? std::optional(*entry.fixed_size + *size) : std::nullopt;
    }
    return false;
}

const DwarfUnit::Abbreviation *DwarfUnit::abbreviation(uint64_t code) {
    if (code - 1 < in_order_.size()) {
        return in_order_[code - 1];
    }
    if (const auto known = abbreviations_.find(code); known != abbreviations_.end()) {
        return &known->second;
    }
    DwarfCursor &cursor = *unread_abbreviations_;
    for (uint64_t next = 0; !cursor.failed() && (next = cursor.leb()) != 0;) {
        Abbreviation entry{cursor.leb(), cursor.byte() == DW_CHILDREN_yes};
        if (!read_attributes(cursor, entry)) {
            break;
        }
        const Abbreviation &kept = abbreviations_.try_emplace(next, std::move(entry)).first->second;
        if (next == in_order_.size() + 1) {
            in_order_.push_back(&kept);
        }
        if (next == code) {
            return &kept;
        }
    }
    cursor.fail();
    return nullptr;
}

Die DwarfUnit::read_die(DwarfCursor &cursor) {
    const uint64_t code = cursor.leb();
    const Abbreviation *layout = code != 0 ? abbreviation(code) : nullptr;
    if (!layout) {
        if (code != 0) {
            cursor.fail();
        }
        return {};
    }
    return read_attributes(cursor, *layout);
}

Die DwarfUnit::find_die(DwarfCursor &cursor, uint64_t tag) {
    while (cursor.position() < end_ && !cursor.failed()) {
        const uint64_t code = cursor.leb();
        if (code == 0) {
            continue;
        }
        const Abbreviation *layout = abbreviation(code);
        if (!layout) {
            cursor.fail();
        } else if (layout->tag == tag) {
            return read_attributes(cursor, *layout);
        } else if (layout->fixed_size) {
            cursor.skip(*layout->fixed_size);
        } else {
            for (const Attribute &attribute : layout->attributes) {
                if (attribute.form != DW_FORM_implicit_const) {
                    read_value(cursor, attribute.form, offset_size_);
                }
            }
        }
    }
    return {};
}

size_t DwarfUnit::memory() const {
    constexpr size_t per_abbreviation = 128;
    return sizeof *this + (abbreviations_.size() * per_abbreviation) +
           ((most_attributes_in_all - attributes_left_) * sizeof(Attribute) * 3 / 2);
}

// Only the common forms are known here. Any other is read.
std::optional<uint32_t> DwarfUnit::size_of(uint64_t form) const {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_strx2:
        return 2;
    case DW_FORM_data4:
    case DW_FORM_ref4:
        return 4;
    case DW_FORM_data8:
        return 8;
    case DW_FORM_addr:
        return address_size_;
    case DW_FORM_strp:
    case DW_FORM_sec_offset:
        return offset_size_;
    default:
        return std::nullopt;
    }
}

Die DwarfUnit::read_attributes(DwarfCursor &cursor, const Abbreviation &layout) const {
    Die die{layout.tag, layout.has_children};
    for (const Attribute &attribute : layout.attributes) {
        const DwarfValue value =
            attribute.form == DW_FORM_implicit_const
                ? DwarfValue{ValueKind::number, static_cast<uint64_t>(attribute.constant)}
                : read_value(cursor, attribute.form, offset_size_);
        if (attribute.field) {
            die.*attribute.field = value;
        }
    }
    return cursor.failed() ? Die{} : die;
}

DwarfValue DwarfUnit::read_value(DwarfCursor &cursor, uint64_t form, uint8_t offset_size) const {
    const auto skipped = [&](uint64_t bytes) {
        cursor.skip(std::min<uint64_t>(bytes, UINT32_MAX));
        return DwarfValue{};
    };
    switch (form = form == DW_FORM_indirect ? cursor.leb() : form) {
    case DW_FORM_addr:
        return {ValueKind::address, cursor.fixed(address_size_)};
    case DW_FORM_addrx:
    case DW_FORM_GNU_addr_index:
        return {ValueKind::address_index, cursor.leb()};
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
        return {ValueKind::address_index, cursor.fixed(form - DW_FORM_addrx1 + 1)};
    case DW_FORM_data1:
    case DW_FORM_flag:
        return {ValueKind::number, cursor.byte()};
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
        return {ValueKind::number, cursor.fixed(2 << (form - DW_FORM_data2))};
    case DW_FORM_sdata:
        return {ValueKind::number, static_cast<uint64_t>(cursor.signed_leb())};
    case DW_FORM_udata:
    case DW_FORM_loclistx:
        return {ValueKind::number, cursor.leb()};
    case DW_FORM_sec_offset:
        return {ValueKind::number, cursor.fixed(offset_size)};
    case DW_FORM_rnglistx:
        return {ValueKind::range_index, cursor.leb()};
    case DW_FORM_string: {
        const uint64_t position = cursor.position();
        cursor.skip_text();
        return {ValueKind::text, position};
    }
    case DW_FORM_strp:
        return {ValueKind::str, cursor.fixed(offset_size)};
    case DW_FORM_line_strp:
        return {ValueKind::line_str, cursor.fixed(offset_size)};
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return {ValueKind::shared_str, cursor.fixed(offset_size)};
    case DW_FORM_strx:
    case DW_FORM_GNU_str_index:
        return {ValueKind::str_index, cursor.leb()};
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
        return {ValueKind::str_index, cursor.fixed(form - DW_FORM_strx1 + 1)};
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
        return {ValueKind::reference, offset_ + cursor.fixed(1 << (form - DW_FORM_ref1))};
    case DW_FORM_ref_udata:
        return {ValueKind::reference, offset_ + cursor.leb()};
    case DW_FORM_ref_addr:
        return {ValueKind::reference, cursor.fixed(version_ == 2 ? address_size_ : offset_size)};
    case DW_FORM_GNU_ref_alt:
        return {ValueKind::shared_reference, cursor.fixed(offset_size)};
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        return {ValueKind::shared_reference, cursor.fixed(form == DW_FORM_ref_sup4 ? 4 : 8)};
    case DW_FORM_flag_present:
        return {};
    case DW_FORM_ref_sig8:
        return skipped(8);
    case DW_FORM_data16:
        return skipped(16);
    case DW_FORM_block1:
        return skipped(cursor.byte());
    case DW_FORM_block2:
        return skipped(cursor.fixed(2));
    case DW_FORM_block4:
        return skipped(cursor.fixed(4));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return skipped(cursor.leb());
    default:
        cursor.fail();
        return {};
    }
}

std::string DwarfUnit::text(DwarfValue value, DwarfFile::Part home) const {
    switch (value.kind) {
    case ValueKind::text:
        return DwarfCursor(file_, home, value.number).text();
    case ValueKind::str:
        return DwarfCursor(file_, DwarfFile::str, value.number).text();
    case ValueKind::line_str:
        return DwarfCursor(file_, DwarfFile::line_str, value.number).text();
    case ValueKind::shared_str:
        return shared_ ? DwarfCursor(*shared_, DwarfFile::str, value.number).text() : "";
    case ValueKind::str_index: {
        DwarfCursor entry(file_, DwarfFile::str_offsets,
                          str_offsets_base_ + (value.number * offset_size_));
        const uint64_t offset = entry.fixed(offset_size_);
        return entry.failed() ? "" : DwarfCursor(file_, DwarfFile::str, offset).text();
    }
    default:
        return {};
    }
}

// Addresses need relocation, so a split unit's are in its skeleton's file.
uint64_t DwarfUnit::indexed_address(uint64_t index) const {
    const DwarfUnit &linked = skeleton_ ? *skeleton_ : *this;
    return DwarfCursor(linked.file_, DwarfFile::addr,
                       linked.root_.addr_base.number + (index * address_size_))
        .fixed(address_size_);
}

uint64_t DwarfUnit::address(DwarfValue value) const {
    return value.kind == ValueKind::address_index ? indexed_address(value.number) : value.number;
}

void DwarfUnit::for_each_range(const Die &die, const RangeVisit &visit) const {
    if (!die.ranges) {
        if (die.low_pc && die.high_pc) {
            const uint64_t low = address(die.low_pc);
            visit(low, address(die.high_pc) + (die.high_pc.kind == ValueKind::number ? low : 0));
        }
        return;
    }
    const uint64_t base = address((skeleton_ ? *skeleton_ : *this).root_.low_pc);
    if (version_ < 5) {
        visit_ranges(die.ranges.number, base, visit);
    } else if (die.ranges.kind == ValueKind::range_index) {
        DwarfCursor entry(file_, DwarfFile::rnglists,
                          rnglists_base_ + (die.ranges.number * offset_size_));
        visit_range_list(rnglists_base_ + entry.fixed(offset_size_), base, visit);
    } else {
        visit_range_list(die.ranges.number, base, visit);
    }
}

void DwarfUnit::visit_ranges(uint64_t offset, uint64_t base, const RangeVisit &visit) const {
    DwarfCursor cursor(skeleton_ ? skeleton_->file_ : file_, DwarfFile::ranges,
                       offset + (skeleton_ ? skeleton_->root_.split_ranges_base.number : 0));
    for (;;) {
        const uint64_t start = cursor.fixed(address_size_);
        const uint64_t end = cursor.fixed(address_size_);
        if (start == 0 && end == 0) {
            return;
        }
        if (start == UINT64_MAX >> (64 - (8 * address_size_))) {
            base = end;
        } else {
            visit(base + start, base + end);
        }
    }
}

void DwarfUnit::visit_range_list(uint64_t offset, uint64_t base, const RangeVisit &visit) const {
    DwarfCursor cursor(file_, DwarfFile::rnglists, offset);
    for (uint8_t kind = cursor.byte(); kind != DW_RLE_end_of_list; kind = cursor.byte()) {
        const bool is_indexed = kind <= DW_RLE_startx_length;
        const auto next_address = [&] {
            return is_indexed ? indexed_address(cursor.leb()) : cursor.fixed(address_size_);
        };
        const uint64_t start = kind == DW_RLE_offset_pair ? base + cursor.leb() : next_address();
        switch (kind) {
        case DW_RLE_base_addressx:
        case DW_RLE_base_address:
            base = start;
            break;
        case DW_RLE_startx_endx:
        case DW_RLE_start_end:
            visit(start, next_address());
            break;
        case DW_RLE_startx_length:
        case DW_RLE_start_length:
            visit(start, start + cursor.leb());
            break;
        case DW_RLE_offset_pair:
            visit(start, base + cursor.leb());
            break;
        default:
            return;
        }
    }
}

// The index is a hash table of ids, then their row numbers, then a table of offsets whose first row
// names the sections.
std::optional<DwarfUnit::Contributions> find_in_package(DwarfFile &package, uint64_t id) {
    constexpr uint64_t header = 16;
    constexpr uint64_t most_columns = 16;
    const auto read = [&](uint64_t position, size_t bytes) {
        return DwarfCursor(package, DwarfFile::cu_index, position).fixed(bytes);
    };
    const bool is_version_5 = read(0, 2) == 5;
    const uint64_t columns = read(4, 4);
    const uint64_t slots = read(12, 4);
    uint64_t slot = id & (slots - 1);
    for (uint64_t tries = 0; tries < slots && columns <= most_columns; tries++) {
        const uint64_t row = read(header + (8 * slots) + (4 * slot), 4);
        if (row == 0) {
            break;
        }
        if (read(header + (8 * slot), 8) != id) {
            slot = (slot + (id >> 32 | 1)) & (slots - 1);
            continue;
        }
        DwarfUnit::Contributions found{};
        for (uint64_t column = 0; column < columns; column++) {
            const uint64_t top = header + (12 * slots) + (4 * column);
            const uint64_t section = read(top, 4);
            for (const auto &[number, part] : {std::pair{DW_SECT_INFO, DwarfFile::info},
                                               {DW_SECT_ABBREV, DwarfFile::abbrev},
                                               {DW_SECT_STR_OFFSETS, DwarfFile::str_offsets},
                                               {DW_SECT_RNGLISTS, DwarfFile::rnglists}}) {
                if (section == number && (is_version_5 || part != DwarfFile::rnglists)) {
                    found[part] = read(top + (4 * columns * row), 4);
                }
            }
        }
        return found;
    }
    return std::nullopt;
}

} // namespace perfattach
