// SPDX-License-Identifier: MIT
#pragma once

#include "unwind/code_file.hpp"

#include <optional>
#include <span>
#include <vector>

namespace perfattach {

// A CIE: the CFI that several functions share.
struct CommonCfi {
    uint64_t code_alignment = 1;
    uint64_t data_alignment = 1; // in two's complement
    std::vector<uint8_t> program;
    uint64_t return_register = 0;
    uint8_t pointer_encoding = 0;
    bool has_augmentation = false;
    bool is_signal = false;
};

// One function's FDE.
struct FunctionCfi {
    const CommonCfi *common = nullptr; // null if the entry is malformed
    uint64_t start = 0;
    uint64_t size = 0;
    std::vector<uint8_t> program;
};

// Finds a function's entry in .eh_frame or .debug_frame. Only an index is kept in memory, as these
// sections run to tens of megabytes and a profile touches little of them.
class CfiTable {
public:
    enum class Section : uint8_t { eh_frame, debug_frame };

    // The table is empty if its index would take more than `memory` bytes.
    CfiTable(const CodeFile &file, Section section, size_t memory);

    // Returns nullopt if no entry covers the address. The result is valid until the next call.
    std::optional<FunctionCfi> find(uint64_t address);

    size_t memory() const { return index_.capacity() * sizeof(Row); }

private:
    // As in .eh_frame_hdr: both are relative to base_.
    struct Row {
        int32_t start;
        int32_t entry;
    };

    bool read_index(size_t most_rows);
    void build_index(size_t most_rows);
    std::vector<uint8_t> read_entry(uint64_t position) const;
    const CommonCfi *read_common(uint64_t position);
    FunctionCfi read_function(uint64_t position, std::span<const uint8_t> entry);

    const CodeFile &file_;
    bool is_eh_;
    FileRange section_;
    uint64_t base_ = 0;
    std::vector<Row> index_;
    std::optional<uint64_t> common_position_;
    CommonCfi common_;
};

} // namespace perfattach
