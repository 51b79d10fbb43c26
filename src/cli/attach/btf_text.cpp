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
    if (size < 0 || static_cast<size_t>(size) > bytes.size()) {
        return hex(bytes);
    }
    bytes = bytes.first(size);
    const btf_type *type = btf__type_by_id(types_, id);
    if (btf_is_array(type)) {
        return of_array(*btf_array(type), bytes);
    }
    if (btf_is_composite(type) && !has_bit_fields(type)) {
        return of_members(type, bytes);
    }
    return from_libbpf(id, bytes, btf_is_composite(type));
}

std::string BtfText::of_array(const struct btf_array &array, Bytes bytes) {
    if (bytes.empty()) {
        return "[]";
    }
    const size_t stride = bytes.size() / array.nelems;
    size_t used = array.nelems;
    while (used > 0 && all_zero(bytes.subspan((used - 1) * stride, stride))) {
        --used;
    }
    const btf_type *element = btf__type_by_id(types_, btf__resolve_type(types_, array.type));
    if (element != nullptr &&
        std::string_view(btf__name_by_offset(types_, element->name_off)) == "char") {
        // Show a path in full, however low the entry limit is.
        const Bytes shown = bytes.first(std::min(used, std::max<size_t>(limit_, PATH_MAX)));
        return in_quotes(std::string(shown.begin(), shown.end())) +
               (used > shown.size() ? fmt::format(" ... {} more", with_commas(used - shown.size()))
                                    : "");
    }
    // A few zeros are shorter than a remark about them.
    used = array.nelems - used <= 4 ? array.nelems : used;
    const size_t shown = std::min(used, limit_);
    std::vector<std::string> items;
    items.reserve(shown + 1);
    for (size_t i = 0; i < shown; ++i) {
        items.push_back(of(array.type, bytes.subspan(i * stride, stride)));
    }
    if (shown < array.nelems) {
        items.push_back(fmt::format("... {} {}", with_commas(array.nelems - shown),
                                    shown < used ? "more" : "zeros"));
    }
    return "[" + join(items, ", ") + "]";
}

std::string BtfText::of_members(const btf_type *type, Bytes bytes) {
    std::vector<std::string> items;
    for (uint32_t i = 0; i < btf_vlen(type); ++i) {
        const btf_member &member = btf_members(type)[i];
        const std::string name = escaped(btf__name_by_offset(types_, member.name_off));
        items.push_back((name.empty() ? "" : "." + name + " = ") +
                        of(member.type, from_offset(bytes, btf_member_bit_offset(type, i) / 8)));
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
