// SPDX-License-Identifier: MIT
// libbpf prints the scalars. Arrays and structs are walked here, because libbpf prints a string
// character by character, puts a cast before every member, and has no length limit.
#include "cli/attach/btf_text.hpp"

#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>

namespace perfattach::cli {
namespace {

void append(void *text, const char *format, va_list arguments) {
    append_printf(*static_cast<std::string *>(text), format, arguments);
}

Bytes from_offset(Bytes bytes, size_t offset) {
    return bytes.subspan(std::min(offset, bytes.size()));
}

bool has_bit_fields(const btf_type *type) {
    for (uint32_t i = 0; i < btf_vlen(type); ++i) {
        if (btf_member_bitfield_size(type, i) != 0) {
            return true;
        }
    }
    return false;
}

} // namespace

bool all_zero(Bytes bytes) {
    return std::ranges::all_of(bytes, [](uint8_t byte) { return byte == 0; });
}

BtfText::BtfText(const btf *types, size_t limit) : types_(types), limit_(limit) {
    if (types != nullptr) {
        dumper_.reset(btf_dump__new(types, append, &dumped_, nullptr));
    }
}

// The recursion ends, as the kernel has checked that the types have no cycle.
std::string BtfText::of(uint32_t type_id, Bytes bytes) {
    const int id = dumper_ && type_id != 0 ? btf__resolve_type(types_, type_id) : -1;
    const int64_t size = id > 0 ? btf__resolve_size(types_, id) : -1;
    if (size < 0) {
        return hex(bytes);
    }
    const btf_type *type = btf__type_by_id(types_, id);
    if (btf_is_array(type)) {
        return of_array(btf_array(type)->type, bytes.first(std::min<size_t>(size, bytes.size())));
    }
    if (btf_is_composite(type) && !has_bit_fields(type)) {
        return of_members(type, bytes);
    }
    return static_cast<size_t>(size) > bytes.size()
               ? hex(bytes)
               : from_libbpf(id, bytes.first(size), btf_is_composite(type));
}

std::string BtfText::of_array(uint32_t element_id, Bytes bytes) {
    const auto stride =
        static_cast<size_t>(std::max<int64_t>(btf__resolve_size(types_, element_id), 1));
    const size_t length = bytes.size() / stride;
    const btf_type *element = btf__type_by_id(types_, btf__resolve_type(types_, element_id));
    if (element != nullptr &&
        std::string_view(btf__name_by_offset(types_, element->name_off)) == "char") {
        // In a ring buffer, what follows the NUL is left from earlier records. A path is shown in
        // full, however low the entry limit is.
        const size_t used = std::ranges::find(bytes, 0) - bytes.begin();
        const Bytes shown = bytes.first(std::min(used, std::max<size_t>(limit_, PATH_MAX)));
        return in_quotes(std::string(shown.begin(), shown.end())) +
               (used > shown.size() ? fmt::format(" ... {} more", with_commas(used - shown.size()))
                                    : "");
    }
    size_t used = length;
    while (used > 0 && all_zero(bytes.subspan((used - 1) * stride, stride))) {
        --used;
    }
    // A few zeros are shorter than a remark about them.
    used = length - used <= 4 ? length : used;
    const size_t shown = std::min(used, limit_);
    std::vector<std::string> items;
    items.reserve(shown + 1);
    for (size_t i = 0; i < shown; ++i) {
        items.push_back(of(element_id, bytes.subspan(i * stride, stride)));
    }
    if (shown < length) {
        items.push_back(
            fmt::format("... {} {}", with_commas(length - shown), shown < used ? "more" : "zeros"));
    }
    return "[" + join(items, ", ") + "]";
}

std::string BtfText::of_members(const btf_type *type, Bytes bytes) {
    std::vector<std::string> items;
    for (uint32_t i = 0; i < btf_vlen(type); ++i) {
        const btf_member &member = btf_members(type)[i];
        const std::string name = escaped(btf__name_by_offset(types_, member.name_off));
        const btf_type *own = btf__type_by_id(types_, btf__resolve_type(types_, member.type));
        const size_t offset = btf_member_bit_offset(type, i) / 8;
        // A record may stop within its struct, or go on into a last array that has no length.
        if (offset >= bytes.size() && offset < type->size) {
            items.emplace_back("...");
            break;
        }
        const Bytes rest = from_offset(bytes, offset);
        const bool is_flexible =
            own && btf_is_array(own) && btf_array(own)->nelems == 0 && i + 1 == btf_vlen(type);
        items.push_back(
            (name.empty() ? "" : "." + name + " = ") +
            (is_flexible ? of_array(btf_array(own)->type, rest) : of(member.type, rest)));
    }
    return "{" + join(items, ", ") + "}";
}

std::string BtfText::from_libbpf(uint32_t type_id, Bytes bytes, bool with_names) {
    // libbpf requires the padding after the last option to be zero too.
    btf_dump_type_data_opts options;
    std::memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.compact = true;
    options.skip_names = !with_names;
    options.emit_zeroes = true;
    dumped_.clear();
    const int result =
        btf_dump__dump_type_data(dumper_.get(), type_id, bytes.data(), bytes.size(), &options);
    return result < 0 ? hex(bytes) : escaped(dumped_);
}

std::string BtfText::hex(Bytes bytes) const {
    std::vector<std::string> items;
    for (const uint8_t byte : bytes.first(std::min(bytes.size(), limit_))) {
        items.push_back(fmt::format("{:02x}", byte));
    }
    if (bytes.size() > limit_) {
        items.push_back(fmt::format("... {} more", with_commas(bytes.size() - limit_)));
    }
    return "<" + join(items, " ") + ">";
}

} // namespace perfattach::cli
