// SPDX-License-Identifier: MIT
#pragma once

#include "report/string_table.hpp"
#include "report/wording.hpp"

namespace perfattach {

// OTLP's AnyValue, of the label's text or else its number.
std::string otlp_value(const SampleLabel &label);

// OTLP's ProfilesDictionary. Each method returns an index, and adds only what is not there yet.
class OtlpDictionary {
public:
    explicit OtlpDictionary(const Profile &profile);

    uint32_t string(std::string_view text) { return strings_.id(text); }
    uint32_t attribute(const SampleLabel &label);
    uint32_t stack(const Profile::Stack &stack);
    // Takes the ids in hexadecimal, and returns 0 unless both are valid.
    uint32_t link(std::string_view trace_id, std::string_view span_id);

    std::string message() const;

private:
    uint32_t mapping(const Profile::Mapping &mapping);
    uint32_t location(const Profile::Location &location);
    std::string line(std::string_view function, const Profile::Line &source);

    const Profile &profile_;
    std::vector<uint32_t> location_indices_; // by the profile's index; 0 until it is added
    // All but the strings are encoded messages.
    StringTable mappings_, locations_, functions_, links_, strings_, attributes_, stacks_;
};

} // namespace perfattach
