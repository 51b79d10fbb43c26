// SPDX-License-Identifier: MIT
#pragma once

#include "binary/dwarf_file.hpp"

#include <functional>
#include <map>
#include <memory>

namespace perfattach {

// An attribute's raw value, with indexes and offsets unresolved.
struct DwarfValue {
    enum class Kind : uint8_t {
        none,
        number,
        address,
        address_index,
        range_index,
        text, // its position in the section that holds the value
        str,  // an offset in .debug_str
        line_str,
        shared_str, // the same in dwz's file
        str_index,
        reference, // an offset in .debug_info
        shared_reference,
    };

    Kind kind = Kind::none;
    uint64_t number = 0;

    explicit operator bool() const { return kind != Kind::none; }
};

// A debugging information entry, with only the attributes that names and lines need.
struct Die {
    uint64_t tag = 0; // 0 ends a list of children
    bool has_children = false;
    DwarfValue name, linkage_name, origin, sibling;
    DwarfValue low_pc, high_pc, ranges;
    DwarfValue call_file, call_line;
    // Only in a unit's root entry.
    DwarfValue line_table, directory, split_name, split_id;
    DwarfValue addr_base, str_offsets_base, rnglists_base, split_ranges_base;
};

// One compilation unit.
class DwarfUnit {
public:
    // The offset of a unit's data in each section of a .dwp file.
    using Contributions = std::array<uint64_t, DwarfFile::part_count>;
    using RangeVisit = std::function<void(uint64_t start, uint64_t end)>;

    // Converts to false if the unit is malformed or holds only types. A split unit needs its
    // `skeleton`, which must outlive it. `shared` is dwz's file, or null.
    DwarfUnit(DwarfFile &file, DwarfFile *shared, uint64_t offset,
              const DwarfUnit *skeleton = nullptr, const Contributions &contributions = {});

    explicit operator bool() const { return root_.tag != 0; }
    DwarfFile &file() const { return file_; }
    bool holds(uint64_t offset) const { return offset >= offset_ && offset < end_; }
    // Equals the unit's own offset if its length is invalid.
    uint64_t end() const { return end_; }
    const Die &root() const { return root_; }
    uint64_t first_child() const { return first_child_; }
    uint64_t split_id() const { return split_id_; }
    uint8_t address_size() const { return address_size_; }

    // Malformed data puts the cursor in the failed state.
    Die read_die(DwarfCursor &cursor);
    // Reads the next entry that has this tag, and passes quickly over others. At the unit's end its
    // tag is 0.
    Die find_die(DwarfCursor &cursor, uint64_t tag);
    size_t memory() const;
    DwarfValue read_value(DwarfCursor &cursor, uint64_t form, uint8_t offset_size) const;

    // `home` is the section that the value was read from.
    std::string text(DwarfValue value, DwarfFile::Part home = DwarfFile::info) const;
    void for_each_range(const Die &die, const RangeVisit &visit) const;

private:
    struct Attribute {
        uint64_t form;
        int64_t constant;
        DwarfValue Die::*field;
    };
    struct Abbreviation {
        uint64_t tag;
        bool has_children;
        std::vector<Attribute> attributes;
        // The size of an entry's attributes, if that does not depend on their values.
        std::optional<uint32_t> fixed_size = 0;
    };

    bool read_attributes(DwarfCursor &cursor, Abbreviation &entry);
    const Abbreviation *abbreviation(uint64_t code);
    std::optional<uint32_t> size_of(uint64_t form) const;
    Die read_attributes(DwarfCursor &cursor, const Abbreviation &layout) const;
    uint64_t indexed_address(uint64_t index) const;
    uint64_t address(DwarfValue value) const;
    void visit_ranges(uint64_t offset, uint64_t base, const RangeVisit &visit) const;
    void visit_range_list(uint64_t offset, uint64_t base, const RangeVisit &visit) const;

    DwarfFile &file_;
    DwarfFile *shared_;
    const DwarfUnit *skeleton_;
    uint64_t offset_;
    uint64_t end_ = 0;
    uint64_t first_child_ = 0;
    uint16_t version_ = 0;
    uint8_t offset_size_ = 4;
    uint8_t address_size_ = 8;
    uint64_t split_id_ = 0;
    uint64_t str_offsets_base_ = 0;
    uint64_t rnglists_base_ = 0;
    Die root_;
    // The table is parsed lazily, up to the entry that is needed.
    std::map<uint64_t, Abbreviation> abbreviations_;
    std::vector<const Abbreviation *> in_order_; // those that are numbered 1, 2, 3, as is usual
    std::optional<DwarfCursor> unread_abbreviations_;
    static constexpr size_t most_attributes_in_all = 1 << 15;
    size_t attributes_left_ = most_attributes_in_all;
};

// Finds a split unit in a .dwp file by its id.
std::optional<DwarfUnit::Contributions> find_in_package(DwarfFile &package, uint64_t id);

} // namespace perfattach
