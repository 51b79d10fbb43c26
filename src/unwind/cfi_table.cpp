// SPDX-License-Identifier: MIT
#include "unwind/cfi_table.hpp"

#include "unwind/cfi_reader.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace perfattach {
namespace {

// This also refuses the escape to 64-bit lengths, which no linker writes.
constexpr uint32_t largest_entry = 256 * 1024;
constexpr uint32_t length_size = sizeof(uint32_t);

void read_augmentation(const std::string &letters, CfiReader data, CommonCfi &common) {
    for (const char letter : letters) {
        if (letter == 'R') {
            common.pointer_encoding = data.fixed<uint8_t>();
        } else if (letter == 'P') {
            data.pointer(data.fixed<uint8_t>());
        } else if (letter == 'L') {
            data.take(1);
        } else if (letter == 'S') {
            common.is_signal = true;
        }
    }
}

} // namespace

CfiTable::CfiTable(const CodeFile &file, Section section, size_t memory)
    : file_(file), is_eh_(section == Section::eh_frame),
      section_(is_eh_ ? file.eh_frame() : file.debug_frame()) {
    const size_t most_rows = memory / sizeof(Row);
    if (!is_eh_ || !read_index(most_rows)) {
        build_index(most_rows);
    }
}

bool CfiTable::read_index(size_t most_rows) {
    struct {
        uint8_t version;
        uint8_t pointer_encoding;
        uint8_t count_encoding;
        uint8_t row_encoding;
        uint32_t pointer;
        uint32_t count;
    } header{};
    const FileRange &range = file_.eh_frame_header();
    file_.read(range, 0, &header, sizeof header);
    if (header.version != 1 || (header.pointer_encoding & 7) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > range.size / sizeof(Row)) {
        return false;
    }
    if (header.count <= most_rows) {
        base_ = range.address;
        index_.resize(header.count);
        index_.resize(file_.read(range, sizeof header, index_.data(), memory()) / sizeof(Row));
    }
    return true;
}

// Static programs often have no .eh_frame_hdr, and .debug_frame never has an index.
void CfiTable::build_index(size_t most_rows) {
    base_ = is_eh_ ? section_.address : file_.entry();
    uint64_t position = 0;
    for (size_t seen = 0; seen < most_rows / 2; seen++) { // a vector grows by doubling
        const auto entry = read_entry(position);
        if (entry.empty()) {
            break;
        }
        const FunctionCfi function = read_function(position, entry);
        const auto start = static_cast<int64_t>(function.start - base_);
        // The linker leaves the entries of discarded functions at address 0.
        if (function.common && function.start != 0 && std::in_range<int32_t>(start)) {
            index_.push_back({static_cast<int32_t>(start),
                              static_cast<int32_t>(section_.address + position - base_)});
        }
        position += length_size + entry.size();
    }
    index_.shrink_to_fit();
    std::ranges::sort(index_, {}, &Row::start);
}

// Returns the bytes after the entry's length field, or an empty vector on failure.
std::vector<uint8_t> CfiTable::read_entry(uint64_t position) const {
    std::array<uint8_t, 256> first{}; // enough for most, which saves a second read
    const size_t got = file_.read(section_, position, first.data(), first.size());
    CfiReader reader({first.data(), got});
    const auto length = reader.fixed<uint32_t>();
    if (length <= reader.rest().size()) {
        const auto bytes = reader.take(length);
        return {bytes.begin(), bytes.end()};
    }
    std::vector<uint8_t> entry(length <= largest_entry ? length : 0);
    if (file_.read(section_, position + length_size, entry.data(), entry.size()) != length) {
        entry.clear();
    }
    return entry;
}

const CommonCfi *CfiTable::read_common(uint64_t position) {
    if (common_position_ == position) {
        return &common_;
    }
    const auto entry = read_entry(position);
    CfiReader reader(entry);
    const auto id = reader.fixed<uint32_t>();
    const auto version = reader.fixed<uint8_t>();
    std::string letters;
    while (const char letter = reader.fixed<char>()) {
        letters += letter;
    }
    if (version == 4) {
        reader.take(2); // the sizes of an address and of a segment
    }
    CommonCfi common;
    common.code_alignment = reader.leb();
    common.data_alignment = reader.signed_leb();
    common.return_register = version == 1 ? reader.fixed<uint8_t>() : reader.leb();
    common.has_augmentation = letters.starts_with('z');
    read_augmentation(letters, CfiReader(reader.take(common.has_augmentation ? reader.leb() : 0)),
                      common);
    common.program.assign(reader.rest().begin(), reader.rest().end());
    if (reader.failed() || id != (is_eh_ ? 0 : UINT32_MAX) || version < 1 || version > 4) {
        return nullptr;
    }
    common_ = std::move(common);
    common_position_ = position;
    return &common_;
}

FunctionCfi CfiTable::read_function(uint64_t position, std::span<const uint8_t> entry) {
    CfiReader reader(entry, section_.address + position + length_size);
    const auto link = reader.fixed<uint32_t>();
    const CommonCfi *common = read_common(is_eh_ ? position + length_size - link : link);
    if (!common) {
        return {};
    }
    const uint64_t start = reader.pointer(common->pointer_encoding);
    const uint64_t size = reader.pointer(common->pointer_encoding & 0x0f);
    reader.take(common->has_augmentation ? reader.leb() : 0);
    if (reader.failed()) {
        return {};
    }
    return {common, start, size, {reader.rest().begin(), reader.rest().end()}};
}

std::optional<FunctionCfi> CfiTable::find(uint64_t address) {
    const auto wanted = static_cast<int64_t>(address - base_);
    const auto after = std::ranges::upper_bound(
        index_, wanted, {}, [](const Row &row) { return static_cast<int64_t>(row.start); });
    if (after == index_.begin()) {
        return std::nullopt;
    }
    const uint32_t position = base_ + after[-1].entry - section_.address;
    FunctionCfi function = read_function(position, read_entry(position));
    if (function.common && address - function.start >= function.size) {
        return std::nullopt;
    }
    return function;
}

} // namespace perfattach
