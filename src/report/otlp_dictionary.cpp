// SPDX-License-Identifier: MIT
// The field numbers are those of opentelemetry/proto/profiles/v1development/profiles.proto, 1.11.
#include "report/otlp_dictionary.hpp"

#include "base/text.hpp"
#include "report/frame_kinds.hpp"

#include <protozero/pbf_writer.hpp>

namespace perfattach {
namespace {

using protozero::pbf_writer;

// Returns "" unless the text is an id of that size, which is never all zeros.
std::string id_from_hexadecimal(std::string_view text, size_t size) {
    std::string id;
    for (size_t at = 0; text.size() == 2 * size && at < text.size(); at += 2) {
        const auto byte = parse_digits(text.substr(at, 2), 16);
        if (!byte) {
            return "";
        }
        id += static_cast<char>(*byte);
    }
    return id.find_first_not_of('\0') != std::string::npos ? id : "";
}

// The semantic conventions have no type for the code of an unknown JIT.
std::string_view frame_type(const Profile::Mapping &mapping, const Profile::Location &location) {
    if (!mapping.runtime.empty()) {
        return mapping.runtime;
    }
    if (location.kind != FrameKind::native) {
        return location.kind == FrameKind::kernel ? "kernel" : "";
    }
    const bool is_go =
        !location.lines.empty() && location.lines.back().source_file.view().ends_with(".go");
    return is_go ? "go" : "native";
}

} // namespace

std::string otlp_value(const SampleLabel &label) {
    enum : uint8_t { string_value = 1, int_value = 3 };
    std::string bytes;
    if (label.text.empty()) {
        pbf_writer(bytes).add_uint64(int_value, label.number);
    } else {
        pbf_writer(bytes).add_string(string_value, label.text.data(), label.text.size());
    }
    return bytes;
}

// Each table starts with an empty entry, which stands for none.
OtlpDictionary::OtlpDictionary(const Profile &profile)
    : profile_(profile), location_indices_(profile.locations.size()) {
    for (StringTable *table :
         {&mappings_, &locations_, &functions_, &links_, &strings_, &attributes_, &stacks_}) {
        table->id("");
    }
}

uint32_t OtlpDictionary::attribute(const SampleLabel &label) {
    enum : uint8_t { key_strindex = 1, value = 2 };
    std::string bytes;
    pbf_writer message(bytes);
    message.add_uint32(key_strindex, string(label.key));
    message.add_message(value, otlp_value(label));
    return attributes_.id(bytes);
}

uint32_t OtlpDictionary::link(std::string_view trace_id, std::string_view span_id) {
    enum : uint8_t { trace_field = 1, span_field = 2 };
    const std::string trace = id_from_hexadecimal(trace_id, 16);
    const std::string span = id_from_hexadecimal(span_id, 8);
    if (trace.empty() || span.empty()) {
        return 0;
    }
    std::string bytes;
    pbf_writer message(bytes);
    message.add_bytes(trace_field, trace);
    message.add_bytes(span_field, span);
    return links_.id(bytes);
}

// The protocol allows no mapping without an id of its file.
uint32_t OtlpDictionary::mapping(const Profile::Mapping &mapping) {
    enum : uint8_t {
        memory_start = 1,
        memory_limit,
        file_offset,
        filename_strindex,
        attribute_indices
    };
    if (mapping.build_id.empty() && mapping.file_hash.empty()) {
        return 0;
    }
    const std::array id{mapping.build_id.empty()
                            ? attribute({"process.executable.build_id.htlhash", mapping.file_hash})
                            : attribute({"process.executable.build_id.gnu", mapping.build_id})};
    std::string bytes;
    pbf_writer message(bytes);
    message.add_uint64(memory_start, mapping.start);
    message.add_uint64(memory_limit, mapping.limit);
    message.add_uint64(file_offset, mapping.file_offset);
    message.add_uint32(filename_strindex, string(mapping.file));
    message.add_packed_uint32(attribute_indices, id.begin(), id.end());
    return mappings_.id(bytes);
}

std::string OtlpDictionary::line(std::string_view function, const Profile::Line &source) {
    enum : uint8_t { name_strindex = 1, filename_strindex = 3, start_line = 4 };
    enum : uint8_t { function_index = 1, line_number = 2 };
    std::string function_bytes;
    pbf_writer function_message(function_bytes);
    function_message.add_uint32(name_strindex, string(function));
    function_message.add_uint32(filename_strindex, string(source.source_file.view()));
    function_message.add_uint32(start_line, source.start_number);
    std::string bytes;
    pbf_writer message(bytes);
    message.add_uint32(function_index, functions_.id(function_bytes));
    message.add_uint32(line_number, source.number);
    return bytes;
}

// A frame with no name is left for the receiver to name, if it has a mapping to do that by.
uint32_t OtlpDictionary::location(const Profile::Location &location) {
    enum : uint8_t { mapping_index = 1, address, lines, attribute_indices };
    const uint32_t its_mapping = mapping(profile_.mappings[location.mapping]);
    const std::vector<std::string> names = frame_names(profile_, location);
    std::string bytes;
    pbf_writer message(bytes);
    message.add_uint32(mapping_index, its_mapping);
    message.add_uint64(address, location.address);
    if (location.lines.empty() && (its_mapping == 0 || location.address == 0)) {
        message.add_message(lines, line(names.front(), {}));
    }
    for (size_t i = 0; i < location.lines.size(); i++) {
        message.add_message(lines, line(names[i], location.lines[i]));
    }
    std::vector<uint32_t> attributes;
    if (const std::string_view type = frame_type(profile_.mappings[location.mapping], location);
        !type.empty()) {
        attributes.push_back(attribute({"profile.frame.type", type}));
    }
    // A runtime's type does not say whether it had compiled the frame.
    if (is_managed(location.kind)) {
        attributes.push_back(attribute({"perfattach.frame.kind", kind_name(location.kind)}));
    }
    message.add_packed_uint32(attribute_indices, attributes.begin(), attributes.end());
    return locations_.id(bytes);
}

uint32_t OtlpDictionary::stack(const Profile::Stack &stack) {
    enum : uint8_t { location_indices = 1, lines_of_location = 3 };
    std::vector<uint32_t> indices;
    indices.reserve(stack.locations.size() + 1);
    for (const uint32_t index : stack.locations) {
        uint32_t &known = location_indices_[index];
        known = known != 0 ? known : location(profile_.locations[index]);
        indices.push_back(known);
    }
    if (const std::string_view root = missing_root(stack); !root.empty()) {
        std::string marker;
        pbf_writer(marker).add_message(lines_of_location, line(root, {}));
        indices.push_back(locations_.id(marker));
    }
    std::string bytes;
    pbf_writer(bytes).add_packed_uint32(location_indices, indices.begin(), indices.end());
    return stacks_.id(bytes);
}

// The tables are fields 1 to 7.
std::string OtlpDictionary::message() const {
    std::string bytes;
    pbf_writer message(bytes);
    protozero::pbf_tag_type field = 0;
    for (const StringTable *table :
         {&mappings_, &locations_, &functions_, &links_, &strings_, &attributes_, &stacks_}) {
        field++;
        for (const std::string &entry : table->strings()) {
            message.add_bytes(field, entry);
        }
    }
    return bytes;
}

} // namespace perfattach
