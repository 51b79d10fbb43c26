// SPDX-License-Identifier: MIT
#pragma once

#include <protozero/pbf_reader.hpp>

#include <array>
#include <functional>
#include <string_view>

namespace perfattach {

// The fields of an untrusted protobuf message, by number. A field of the wrong type is as if
// absent.
class PbfFields {
public:
    using Visitor = std::function<void(uint32_t tag, uint64_t number, std::string_view bytes)>;

    // Passes on each varint and each length-delimited field. `bytes` is null for the former.
    static void visit(std::string_view message, const Visitor &visitor) {
        for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
            const uint32_t tag = reader.tag();
            if (reader.wire_type() == protozero::pbf_wire_type::varint) {
                visitor(tag, reader.get_uint64(), {});
            } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
                const protozero::data_view bytes = reader.get_view();
                visitor(tag, 0, {bytes.data(), bytes.size()});
            } else {
                reader.skip();
            }
        }
    }

    explicit PbfFields(std::string_view message) : message_(message) {
        visit(message, [&](uint32_t tag, uint64_t number, std::string_view) {
            numbers_[tag < numbers_.size() ? tag : 0] = number;
        });
    }

    uint64_t operator[](auto field) const { return numbers_[static_cast<size_t>(field)]; }

    void for_each(auto field, const std::function<void(std::string_view)> &use) const {
        visit(message_, [&](uint32_t tag, uint64_t, std::string_view bytes) {
            if (tag == static_cast<uint32_t>(field) && bytes.data()) {
                use(bytes);
            }
        });
    }

    // A repeated number may be packed or not.
    void for_each_number(auto field, const std::function<void(uint64_t)> &use) const {
        visit(message_, [&](uint32_t tag, uint64_t number, std::string_view bytes) {
            const char *end = bytes.data() + bytes.size();
            if (tag == static_cast<uint32_t>(field) && !bytes.data()) {
                use(number);
            }
            for (const char *at = bytes.data(); tag == static_cast<uint32_t>(field) && at != end;) {
                use(protozero::decode_varint(&at, end));
            }
        });
    }

private:
    std::string_view message_;
    std::array<uint64_t, 16> numbers_{};
};

} // namespace perfattach
