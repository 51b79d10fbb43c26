// SPDX-License-Identifier: MIT
#pragma once

#include "events/event.hpp"

#include <perfattach/record.h>

namespace perfattach {

// The fields of a tracepoint's or USDT probe's payloads.
class PayloadFormat {
public:
    struct Field {
        // A dynamic field has a 32-bit word there, with the offset and the size of its contents.
        enum class Place : uint8_t { fixed, dynamic, relative };

        std::string name;
        std::string type;
        perfattach_value_kind kind = PERFATTACH_VALUE_UNSIGNED;
        Place place = Place::fixed;
        uint32_t offset = 0;
        uint32_t size = 0;  // 0 for an array that fills the rest
        uint32_t width = 0; // the bytes that count, of a number or of each element
    };

    PayloadFormat() = default;
    // Takes the text of a `format` file of tracefs, and the sites if it defines a USDT probe.
    explicit PayloadFormat(std::string_view text, std::vector<ProbeSite> sites = {});

    std::span<const Field> fields() const { return fields_; }
    // Throws if there is no such field.
    perfattach_value decode(std::string_view name, std::span<const uint8_t> payload) const;

private:
    std::vector<Field> fields_;
    std::vector<ProbeSite> sites_;
    std::optional<Field> site_number_;
};

} // namespace perfattach
