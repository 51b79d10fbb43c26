// SPDX-License-Identifier: MIT
#pragma once

#include "binary/dwarf_unit.hpp"

namespace perfattach {

// A unit's line number program. It holds the names of the files, and none of the rows.
class LineTable {
public:
    // The code in [start, end) belongs to this line.
    struct Row {
        uint64_t start = 0;
        uint64_t end = 0;
        uint64_t file = 1;
        uint64_t line = 1;
    };

    explicit LineTable(const DwarfUnit &unit);

    void for_each_row(const std::function<void(const Row &)> &visit) const;

    // Returns the path, as complete as the unit records it, or "".
    std::string path_of(uint64_t file) const;
    size_t memory() const { return (directories_.size() + files_.size()) * sizeof(Entry); }

private:
    struct Entry {
        DwarfValue name;
        uint64_t directory = 0;
    };

    std::vector<Entry> read_entries(DwarfCursor &cursor, uint8_t offset_size) const;
    static std::vector<Entry> read_old_entries(DwarfCursor &cursor, bool are_files);

    const DwarfUnit &unit_;
    std::string unit_directory_;
    uint64_t program_ = 0;
    uint64_t end_ = 0;
    uint8_t instruction_size_ = 1;
    int8_t line_base_ = 0;
    uint8_t line_range_ = 0;
    std::vector<uint8_t> operand_counts_; // of the standard opcodes, from 1 on
    std::vector<Entry> directories_;
    std::vector<Entry> files_;
};

} // namespace perfattach
