// SPDX-License-Identifier: MIT
#include "report/frame_kinds.hpp"
#include "report/gzip.hpp"
#include "report/pprof_comments.hpp"
#include "report/pprof_fields.hpp"
#include "report/report.hpp"
#include "report/string_table.hpp"
#include "report/wording.hpp"

#include <protozero/pbf_builder.hpp>

#include <algorithm>
#include <span>

namespace perfattach {
namespace {

using protozero::pbf_builder;
using namespace pprof;

// The program with the most samples, or "".
std::string_view main_binary(const Profile &profile) {
    std::unordered_map<std::string_view, uint64_t> counts;
    std::string_view busiest;
    for (const Profile::Stack &stack : profile.stacks) {
        const std::string &program = profile.tasks[stack.task].executable;
        if (!program.empty()) {
            const uint64_t count = counts[program] += rank_of(stack.values);
            busiest = count > counts[busiest] ? program : busiest;
        }
    }
    return busiest;
}

// Which kinds of information a mapping's locations have.
struct Detail {
    bool functions = false;
    bool filenames = false;
    bool line_numbers = false;
    bool inline_frames = false;
};

std::vector<Detail> details_of_mappings(const Profile &profile) {
    std::vector<Detail> details(profile.mappings.size());
    for (const Profile::Location &location : profile.locations) {
        Detail &detail = details[location.mapping];
        detail.inline_frames |= location.lines.size() > 1;
        for (const Profile::Line &line : location.lines) {
            detail.functions |= !line.function.empty();
            detail.filenames |= !line.source_file.empty();
            detail.line_numbers |= line.number != 0;
        }
    }
    return details;
}

struct FunctionRow {
    uint32_t name;
    uint32_t file;
    uint32_t start_line;
};

// Writes the message one field at a time. Each table's ids run from 1 in its order, as Parca needs.
class PprofWriter {
public:
    PprofWriter(const Profile &profile, Output &out)
        : profile_(profile), out_(out), mapping_ids_(profile.mappings.size()) {
        strings_.id("");
    }

    void write() {
        add_header();
        add_mappings();
        add_locations();
        for (const Profile::Stack &stack : profile_.stacks) {
            add_sample(stack);
        }
        add_functions();
        for (const std::string &text : strings_.strings()) {
            top_.add_string(Top::string_table, text);
            pass_on();
        }
    }

private:
    template <typename Message, typename Fill>
    void add(Top field, Fill fill) {
        {
            pbf_builder<Message> message(top_, field);
            fill(message);
        }
        pass_on();
    }

    void pass_on() {
        out_.write(bytes_);
        bytes_.clear();
    }

    void add_value_type(Top field, const ValueType &type) {
        add<TypeField>(field, [&](auto &message) {
            message.add_uint64(TypeField::type, strings_.id(type_name(type.name)));
            message.add_uint64(TypeField::unit, strings_.id(type.unit));
        });
    }

    // A profile that was read from a file can lack counts or weights.
    void drop_absent(auto &values) const {
        if (!profile_.has_counts() || !profile_.has_weights()) {
            values.erase(values.begin() + (profile_.has_weights() ? sample_count : event_weight));
        }
    }

    void add_header() {
        std::vector<ValueType> types = profile_.value_types;
        std::ranges::transform(profile_.other_events, std::back_inserter(types), value_type_of);
        const ValueType weight =
            types.at(profile_.has_weights() ? profile_.weight() : sample_count);
        drop_absent(types);
        for (const ValueType &type : types) {
            add_value_type(Top::sample_type, type);
        }
        // Readers would otherwise show the last.
        if (!profile_.other_events.empty()) {
            top_.add_uint64(Top::default_sample_type, strings_.id(type_name(weight.name)));
        }
        add_value_type(Top::period_type, weight);
        top_.add_uint64(Top::period, std::max<uint64_t>(profile_.period, 1));
        top_.add_uint64(Top::time_nanos, profile_.time_ns);
        top_.add_uint64(Top::duration_nanos, profile_.duration_ns);
        for (const std::string &text : pprof_comments(profile_)) {
            top_.add_uint64(Top::comment, strings_.id(text));
        }
    }

    void add_mappings() {
        const auto &mappings = profile_.mappings;
        const std::vector<Detail> details = details_of_mappings(profile_);
        const std::string_view program = main_binary(profile_);
        // The first mapping must be the main binary, even if no frame is in it.
        if (!program.empty()) {
            const auto is_program = [&](const Profile::Mapping &mapping) {
                return mapping.kind == FrameKind::native && mapping.file == program;
            };
            const size_t index = std::ranges::find_if(mappings, is_program) - mappings.begin();
            if (index < mappings.size()) {
                mapping_ids_[index] = add_mapping(mappings[index], details[index]);
            } else {
                add_mapping({.file = std::string(program)}, {});
            }
        }
        for (size_t i = 0; i < mappings.size(); i++) {
            if (mapping_ids_[i] == 0) {
                mapping_ids_[i] = add_mapping(mappings[i], details[i]);
            }
            has_native_names_ |= details[i].functions && mappings[i].kind == FrameKind::native;
        }
    }

    uint32_t add_mapping(const Profile::Mapping &mapping, const Detail &detail) {
        add<Mapping>(Top::mapping, [&](auto &message) {
            message.add_uint64(Mapping::id, ++mapping_count_);
            message.add_uint64(Mapping::memory_start, mapping.start);
            message.add_uint64(Mapping::memory_limit, mapping.limit);
            message.add_uint64(Mapping::file_offset, mapping.file_offset);
            message.add_uint64(Mapping::filename, strings_.id(tagged_file(mapping, mapping.file)));
            message.add_uint64(Mapping::build_id, strings_.id(mapping.build_id));
            message.add_bool(Mapping::has_functions, detail.functions);
            message.add_bool(Mapping::has_filenames, detail.filenames);
            message.add_bool(Mapping::has_line_numbers, detail.line_numbers);
            message.add_bool(Mapping::has_inline_frames, detail.inline_frames);
        });
        return mapping_count_;
    }

    void add_locations() {
        for (const Profile::Location &location : profile_.locations) {
            const Profile::Mapping &mapping = profile_.mappings[location.mapping];
            // With native names off, the reader symbolises by build id, but only locations that
            // have no line.
            const bool for_the_reader = !has_native_names_ && mapping.kind == FrameKind::native &&
                                        !mapping.build_id.empty();
            add<Location>(Top::location, [&](auto &message) {
                message.add_uint64(Location::id, ++location_count_);
                message.add_uint64(Location::mapping_id, mapping_ids_[location.mapping]);
                message.add_uint64(Location::address, location.address);
                if (!for_the_reader) {
                    add_lines(message, location);
                }
            });
        }
    }

    void add_lines(pbf_builder<Location> &message, const Profile::Location &location) {
        const std::vector<std::string> names = frame_names(profile_, location);
        if (location.lines.empty()) {
            add_line(message, names.front());
        }
        for (size_t i = 0; i < location.lines.size(); i++) {
            add_line(message, names[i], location.lines[i]);
        }
    }

    void add_line(pbf_builder<Location> &location, std::string_view function,
                  const Profile::Line &source = {}) {
        const uint32_t name = strings_.id(function);
        const uint32_t file = strings_.id(source.source_file.view());
        const auto [entry, is_new] =
            function_ids_.try_emplace(uint64_t{name} << 32 | file, functions_.size() + 1);
        if (is_new) {
            functions_.push_back({name, file, source.start_number});
        }
        pbf_builder<Line> line(location, Location::line);
        line.add_uint64(Line::function_id, entry->second);
        line.add_uint64(Line::line, source.number);
    }

    // A location that is only a name. It is added on first use.
    uint32_t marker(std::string_view name) {
        uint32_t &id = marker_ids_[name];
        if (id == 0) {
            id = ++location_count_;
            add<Location>(Top::location, [&](auto &message) {
                message.add_uint64(Location::id, id);
                add_line(message, name);
            });
        }
        return id;
    }

    void add_sample(const Profile::Stack &stack) {
        std::vector<uint32_t> ids = stack.locations;
        for (uint32_t &id : ids) {
            id++;
        }
        if (profile_.comm_may_be_function(stack)) {
            ids.push_back(marker(profile_.tasks[stack.task].comm));
        } else if (const std::string_view root = missing_root(stack); !root.empty()) {
            ids.push_back(marker(root));
        }
        add<SampleField>(Top::sample, [&](auto &message) {
            std::vector<uint64_t> values = profile_.all_values(stack.values, stack.other_values);
            drop_absent(values);
            message.add_packed_uint32(SampleField::location_id, ids.begin(), ids.end());
            message.add_packed_uint64(SampleField::value, values.begin(), values.end());
            add_labels(message, stack);
        });
    }

    void add_labels(pbf_builder<SampleField> &sample, const Profile::Stack &stack) {
        const Profile::Task &task = profile_.tasks[stack.task];
        for (const auto &[key, text, number] :
             sample_labels(profile_, stack,
                           {{"comm", task.comm},
                            {"pid", "", static_cast<uint64_t>(task.pid)},
                            {"tid", "", static_cast<uint64_t>(task.tid)},
                            {"cgroup", task.cgroup},
                            {"container_id", task.container_id},
                            {"mount_namespace", "", task.mount_namespace}})) {
            pbf_builder<Label> label(sample, SampleField::label);
            label.add_uint64(Label::key, strings_.id(key));
            label.add_uint64(number != 0 ? Label::num : Label::str,
                             number != 0 ? number : strings_.id(text));
        }
    }

    // With no system_name, pprof shows a name as it is. With one, it strips all that is within <>,
    // which in Rust is most of the name.
    void add_functions() {
        for (size_t i = 0; i < functions_.size(); i++) {
            add<Function>(Top::function, [&](auto &message) {
                message.add_uint64(Function::id, i + 1);
                message.add_uint64(Function::name, functions_[i].name);
                message.add_uint64(Function::filename, functions_[i].file);
                message.add_uint64(Function::start_line, functions_[i].start_line);
            });
        }
    }

    const Profile &profile_;
    Output &out_;
    std::string bytes_;
    pbf_builder<Top> top_{bytes_};
    StringTable strings_;
    std::vector<FunctionRow> functions_;
    std::unordered_map<uint64_t, uint64_t> function_ids_;
    std::unordered_map<std::string_view, uint32_t> marker_ids_;
    std::vector<uint32_t> mapping_ids_;
    uint32_t mapping_count_ = 0;
    uint32_t location_count_ = 0;
    bool has_native_names_ = false;
};

} // namespace

void write_pprof(const Profile &profile, Output &out) {
    Gzip gzip(out);
    Output message([&](std::string_view bytes) { gzip.write(bytes); });
    PprofWriter(profile, message).write();
    message.flush();
    gzip.finish();
}

} // namespace perfattach
