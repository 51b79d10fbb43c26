// SPDX-License-Identifier: MIT
#include "stream/payload.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace perfattach {
namespace {

using Field = PayloadFormat::Field;

struct Integer {
    uint32_t size;
    bool is_signed;
};

// Tracefs calls every argument of a syscall unsigned and 8 bytes wide, and gives no size for the
// elements of a dynamic array. So the common types are known by name.
std::optional<Integer> integer_called(std::string_view type) {
    constexpr auto known = std::to_array<std::pair<Integer, std::string_view>>({
        {{1, false}, "u8,__u8,unsigned char"},
        {{2, false}, "u16,__u16,unsigned short,umode_t"},
        {{4, false}, "u32,__u32,unsigned,unsigned int,uid_t,gid_t"},
        {{8, false}, "u64,__u64"},
        {{sizeof(long), false}, "unsigned long"},
        {{4, true}, "s32,__s32,int,pid_t,clockid_t,key_t,key_serial_t,mqd_t,timer_t"},
        {{8, true}, "s64,__s64,loff_t"},
        {{sizeof(long), true}, "long,off_t,ssize_t"},
    });
    type.remove_prefix(type.starts_with("const ") ? 6 : 0);
    for (const auto &[integer, names] : known) {
        if (std::ranges::count(split(names, ','), type) != 0) {
            return integer;
        }
    }
    return std::nullopt;
}

// `type` is that of the field or of its elements, and `bounds` is such as "[16]", or empty.
void set_kind(Field &field, std::string_view type, std::string_view bounds, bool says_signed) {
    const std::optional<Integer> integer = integer_called(type);
    const bool is_signed = integer ? integer->is_signed : says_signed;
    if (field.place == Field::Place::fixed && bounds.empty() && std::has_single_bit(field.size) &&
        field.size <= 8) {
        field.width = integer ? std::min(integer->size, field.size) : field.size;
        field.kind = type.ends_with('*') ? PERFATTACH_VALUE_POINTER
                     : is_signed         ? PERFATTACH_VALUE_SIGNED
                                         : PERFATTACH_VALUE_UNSIGNED;
        return;
    }
    const uint64_t length =
        bounds.empty() ? 0 : parse_digits(cut(bounds.substr(1), ']').before, 10).value_or(0);
    const uint64_t each = integer ? integer->size : length != 0 ? field.size / length : 1;
    field.width = std::has_single_bit(each) && each <= 8 ? each : 1;
    field.kind = type == "char" || type == "const char" ? PERFATTACH_VALUE_TEXT
                 : is_signed && field.width == each     ? PERFATTACH_VALUE_SIGNED_ARRAY
                                                        : PERFATTACH_VALUE_UNSIGNED_ARRAY;
}

// "field:char prev_comm[16]; offset:8; size:16; signed:0;", or "field:__data_loc char[] name; ..."
std::optional<Field> parse_field(std::string_view line) {
    const std::vector<std::string_view> parts = split(line, ';');
    const auto number = [&](size_t part) {
        return parse_digits(cut(parts[part], ':').after, 10).value_or(UINT64_MAX);
    };
    if (parts.size() < 4 || !parts[0].starts_with("field:") || number(1) > UINT16_MAX ||
        number(2) > UINT16_MAX) {
        return std::nullopt;
    }
    const std::string_view declaration = trim(cut(parts[0], ':').after);
    const size_t bracket =
        declaration.ends_with(']') ? declaration.find('[') : std::string_view::npos;
    const std::string_view bounds = declaration.substr(std::min(bracket, declaration.size()));
    const std::string_view named = declaration.substr(0, bracket);
    const size_t name_at = named.find_last_of(" *") + 1;
    std::string_view type = trim(named.substr(0, name_at));
    Field field{.name = printable(named.substr(name_at)),
                .offset = static_cast<uint32_t>(number(1)),
                .size = static_cast<uint32_t>(number(2))};
    if (type.starts_with("__data_loc") || type.starts_with("__rel_loc")) {
        field.place =
            take_word(type) == "__rel_loc" ? Field::Place::relative : Field::Place::dynamic;
    }
    field.type = printable(fmt::format("{}{}", type, bounds));
    set_kind(field, trim(cut(type, '[').before), bounds, number(3) == 1);
    return field;
}

std::optional<uint64_t> number_at(std::span<const uint8_t> payload, size_t offset, size_t size) {
    if (offset + size > payload.size() || size > sizeof(uint64_t) || size == 0) {
        return std::nullopt;
    }
    uint64_t number = 0;
    std::memcpy(&number, &payload[offset], size);
    return std::endian::native == std::endian::little ? number : number >> (64 - (8 * size));
}

perfattach_value narrowed(uint64_t number, size_t width, perfattach_value_kind kind) {
    const size_t unused = 64 - (8 * width);
    number <<= unused;
    if (kind == PERFATTACH_VALUE_REAL) {
        return {.real = width == 4 ? std::bit_cast<float>(static_cast<uint32_t>(number >> unused))
                                   : std::bit_cast<double>(number),
                .kind = kind};
    }
    return {.number = kind == PERFATTACH_VALUE_SIGNED
                          ? static_cast<uint64_t>(static_cast<int64_t>(number) >> unused)
                          : number >> unused,
            .kind = kind};
}

perfattach_value array_in(const Field &field, std::span<const uint8_t> payload) {
    size_t offset = field.offset;
    size_t size = field.size != 0 ? field.size : payload.size() - std::min(payload.size(), offset);
    if (field.place != Field::Place::fixed) {
        const auto word = number_at(payload, offset, sizeof(uint32_t));
        if (!word) {
            return {};
        }
        offset = (*word & UINT16_MAX) +
                 (field.place == Field::Place::relative ? offset + sizeof(uint32_t) : 0);
        size = *word >> 16;
    }
    if (offset + size > payload.size()) {
        return {};
    }
    const std::span<const uint8_t> bytes = payload.subspan(offset, size);
    size = field.kind == PERFATTACH_VALUE_TEXT ? std::ranges::find(bytes, 0) - bytes.begin()
                                               : size - (size % field.width);
    return {.kind = field.kind,
            .offset = static_cast<uint32_t>(offset),
            .size = static_cast<uint32_t>(size),
            .element_size = field.width};
}

} // namespace

PayloadFormat::PayloadFormat(std::string_view text, std::vector<ProbeSite> sites)
    : sites_(std::move(sites)) {
    for (const std::string_view line : split(text, '\n')) {
        std::optional<Field> field = parse_field(line);
        if (!field || field->name.starts_with("common_")) {
            continue;
        }
        if (sites_.empty() || field->name.starts_with("arg")) {
            fields_.push_back(std::move(*field));
        } else if (field->name == "site") {
            site_number_ = std::move(field);
        }
    }
}

perfattach_value PayloadFormat::decode(std::string_view name,
                                       std::span<const uint8_t> payload) const {
    const auto field = std::ranges::find(fields_, name, &Field::name);
    if (field == fields_.end()) {
        std::vector<std::string> names;
        std::ranges::transform(fields_, std::back_inserter(names), &Field::name);
        throw Error(ENOENT, PERFATTACH_REASON_INVALID_ARGUMENT, "the event has no field {}; {}{}",
                    quote(name), names.empty() ? "it has none" : "it has ", join(names, ", "));
    }
    if (field->kind >= PERFATTACH_VALUE_TEXT) {
        return array_in(*field, payload);
    }
    const auto number = number_at(payload, field->offset, field->size);
    if (!number || !site_number_) {
        return number ? narrowed(*number, field->width, field->kind) : perfattach_value{};
    }
    // Each site of a USDT probe has its own types.
    const uint64_t site =
        number_at(payload, site_number_->offset, site_number_->size).value_or(UINT64_MAX);
    const size_t index = field - fields_.begin();
    if (site >= sites_.size() || index >= sites_[site].arguments.size() ||
        sites_[site].arguments[index].fetch.empty()) {
        return {};
    }
    const ProbeArgument &argument = sites_[site].arguments[index];
    return narrowed(*number, argument.size,
                    argument.is_real     ? PERFATTACH_VALUE_REAL
                    : argument.is_signed ? PERFATTACH_VALUE_SIGNED
                                         : PERFATTACH_VALUE_UNSIGNED);
}

} // namespace perfattach
