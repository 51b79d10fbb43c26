// SPDX-License-Identifier: MIT
#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "report/frame_kinds.hpp"
#include "report/pbf_fields.hpp"
#include "report/pprof_comments.hpp"
#include "report/pprof_fields.hpp"
#include "report/reading.hpp"
#include "report/wording.hpp"

#include <algorithm>
#include <deque>

namespace perfattach {
namespace {

// Ours are "[kernel]" and "[MODULE]", and perf's is "[kernel.kallsyms]".
bool is_kernel_file(std::string_view file) {
    const auto starts_it = [&](std::string_view start) { return file.starts_with(start); };
    return file.starts_with('[') &&
           std::ranges::none_of(
               std::array{"[vdso", "[vsyscall", "[anon", "[heap", "[stack", "[uprobes", "[unknown"},
               starts_it);
}

class PprofReader {
public:
    PprofReader(std::string_view bytes, ProfileBuilder &builder)
        : top_(bytes), builder_(builder), profile_(builder.profile) {}

    // Fields may come in any order, so each table has a pass of its own.
    void read() {
        using pprof::Top;
        top_.for_each(Top::string_table, [&](std::string_view text) {
            builder_.charge(2 * sizeof(std::string_view));
            strings_.push_back(text);
        });
        if (strings_.empty() || !strings_.front().empty()) {
            throw syntax_error("it is binary, and has no table of strings as pprof does");
        }
        read_types();
        top_.for_each(Top::mapping, [&](auto bytes) { read_mapping(PbfFields(bytes)); });
        top_.for_each(Top::function, [&](auto bytes) { read_function(PbfFields(bytes)); });
        top_.for_each(Top::location, [&](auto bytes) { read_location(PbfFields(bytes)); });
        top_.for_each(Top::sample, [&](auto bytes) { read_sample(PbfFields(bytes)); });
        profile_.time_ns = top_[Top::time_nanos];
        profile_.duration_ns = top_[Top::duration_nanos];
        profile_.end_ns = profile_.time_ns != 0 ? profile_.time_ns + profile_.duration_ns : 0;
        std::vector<std::string_view> comments;
        top_.for_each_number(Top::comment, [&](uint64_t id) {
            builder_.charge(sizeof(std::string_view));
            comments.push_back(string(id));
        });
        read_pprof_comments(comments, builder_);
        name_the_program();
    }

private:
    std::string_view string(uint64_t id) {
        if (id >= strings_.size()) {
            throw syntax_error("it refers to string {}, and has only {}", id, strings_.size());
        }
        builder_.charge(strings_[id].size() / 8);
        return strings_[id];
    }

    static uint32_t find(const std::unordered_map<uint64_t, uint32_t> &table, uint64_t id,
                         const char *what) {
        const auto found = table.find(id);
        if (found == table.end()) {
            throw syntax_error("it refers to {} {}, which it does not have", what, id);
        }
        return found->second;
    }

    ValueType type_in(std::string_view message) {
        const PbfFields fields(message);
        const std::string_view unit = string(fields[pprof::TypeField::unit]);
        return {printable(string(fields[pprof::TypeField::type])), unit == "nanoseconds" ? "ns"
                                                                   : unit == "count"
                                                                       ? ""
                                                                       : printable(unit)};
    }

    void read_types() {
        std::vector<ValueType> types;
        top_.for_each(pprof::Top::sample_type, [&](std::string_view bytes) {
            if (types.size() == most_value_types) {
                throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                            "it has more sample types than the limit of {}", most_value_types);
            }
            types.push_back(type_in(bytes));
        });
        if (types.empty()) {
            throw syntax_error("it has no sample type, so it is no pprof profile");
        }
        columns_ = types.size();
        const auto column_of = [&](std::string_view name) -> size_t {
            return std::ranges::find(types, name, &ValueType::name) - types.begin();
        };
        count_column_ = column_of("samples");
        weight_column_ = column_of(string(top_[pprof::Top::default_sample_type]));
        if (weight_column_ == columns_ || weight_column_ == count_column_) {
            weight_column_ = columns_ - (columns_ > 1 && count_column_ == columns_ - 1 ? 2 : 1);
        }
        const bool is_wall = columns_ == (count_column_ == 0 ? 3 : 2) &&
                             types.back() == ValueType{"wall", "ns"} &&
                             types[columns_ - 2] == ValueType{"cpu", "ns"};
        weight_column_ = is_wall ? columns_ - 1 : weight_column_;
        ValueType period_type;
        top_.for_each(pprof::Top::period_type, [&](auto bytes) { period_type = type_in(bytes); });
        const uint64_t period = top_[pprof::Top::period];
        ValueType event = types[weight_column_];
        // With only counts, the period says what a sample stands for.
        if (weight_column_ == count_column_) {
            const bool has_period =
                period != 0 && period_type != event && !period_type.name.empty();
            event = has_period ? period_type : ValueType();
            weight_factor_ = has_period ? period : 1;
        }
        profile_.period = period_type == event ? period : 0;
        set_event(profile_, is_wall ? ValueType{"cpu-clock", "ns"} : event, is_wall);
        for (size_t column = 0; column < columns_ && !is_wall; column++) {
            if (column != count_column_ && column != weight_column_) {
                profile_.other_events.push_back(types[column]);
            }
        }
    }

    void read_mapping(const PbfFields &fields) {
        using Field = pprof::Mapping;
        const std::string_view file = string(fields[Field::filename]);
        builder_.charge(64);
        Profile::Mapping mapping{std::string(file), std::string(string(fields[Field::build_id])),
                                 fields[Field::memory_start], fields[Field::memory_limit],
                                 fields[Field::file_offset]};
        if (!take_tag(mapping) && is_kernel_file(file)) {
            mapping.kind = FrameKind::kernel;
        }
        mappings_[fields[Field::id]] = builder_.mapping(std::move(mapping));
    }

    void read_function(const PbfFields &fields) {
        using Field = pprof::Function;
        const std::string_view name = string(fields[Field::name]);
        builder_.charge(128);
        function_ids_[fields[Field::id]] = functions_.size();
        functions_.push_back(
            {builder_.text(name.empty() ? string(fields[Field::system_name]) : name),
             builder_.text(string(fields[Field::filename])), 0,
             static_cast<uint32_t>(fields[Field::start_line])});
    }

    void read_location(const PbfFields &fields) {
        using Field = pprof::Location;
        const uint64_t id = fields[Field::mapping_id];
        Profile::Location location{id != 0 ? find(mappings_, id, "mapping") : builder_.mapping({}),
                                   fields[Field::address]};
        const Profile::Mapping &mapping = profile_.mappings[location.mapping];
        location.file_offset =
            location.address + (mapping.file.empty() ? 0 : mapping.file_offset - mapping.start);
        location.kind = mapping.kind;
        fields.for_each(Field::line, [&](std::string_view bytes) {
            const PbfFields line(bytes);
            builder_.charge(sizeof(Profile::Line));
            const uint64_t function = line[pprof::Line::function_id];
            location.lines.push_back(function != 0
                                         ? functions_[find(function_ids_, function, "function")]
                                         : Profile::Line());
            location.lines.back().number = line[pprof::Line::line];
        });
        builder_.charge(64);
        locations_[fields[Field::id]] = builder_.location(std::move(location));
    }

    void read_sample(const PbfFields &fields) {
        Profile::Stack stack{.end = PERFATTACH_STACK_UNSTATED};
        builder_.charge(32);
        fields.for_each_number(pprof::SampleField::location_id, [&](uint64_t id) {
            builder_.charge(sizeof(uint32_t));
            stack.locations.push_back(find(locations_, id, "location"));
        });
        take_marker(stack);
        read_labels(fields, stack);
        // The name that started a folded stack is written both as a frame and as a label.
        if (profile_.comm_may_be_function(stack) &&
            root_name(stack) == profile_.tasks[stack.task].comm &&
            profile_.locations[stack.locations.back()].address == 0) {
            stack.locations.pop_back();
        }
        size_t column = 0;
        uint64_t count = 0;
        uint64_t weight = 0;
        fields.for_each_number(pprof::SampleField::value, [&](uint64_t value) {
            if (value > INT64_MAX) {
                throw syntax_error("it has negative values, as a difference of profiles does; "
                                   "give the two profiles instead");
            }
            count = column == count_column_ ? value : count;
            weight = column == weight_column_ ? multiply_divide(value, weight_factor_, 1) : weight;
            if (column != count_column_ && column != weight_column_ && column < columns_ &&
                !profile_.is_wall()) {
                stack.other_values.push_back(value);
            }
            column++;
        });
        if (column != columns_) {
            throw syntax_error("a sample has {} values, and there are {} sample types", column,
                               columns_);
        }
        stack.values = values_in_file(stack, count, weight, profile_.is_wall());
        builder_.add(std::move(stack));
    }

    std::string_view root_name(const Profile::Stack &stack) const {
        if (stack.locations.empty()) {
            return "";
        }
        const Profile::Location &root = profile_.locations[stack.locations.back()];
        return root.lines.size() == 1 ? root.lines.front().function.view() : "";
    }

    // Removes the root frame that missing_root() gave it.
    void take_marker(Profile::Stack &stack) const {
        const std::string_view name = root_name(stack);
        if (name == cut_marker || name == no_stack_marker) {
            stack.locations.pop_back();
            stack.end = name == cut_marker   ? PERFATTACH_STACK_CUT_UNSTATED
                        : profile_.is_wall() ? PERFATTACH_STACK_UNSAMPLED
                                             : PERFATTACH_STACK_NO_USER;
        }
    }

    // Returns false if the label is not one of those that describe a task.
    static bool set_member(Profile::Task &task, std::string_view key, std::string_view text,
                           uint64_t number) {
        if (!text.empty() && (key == "comm" || key == "cgroup" || key == "container_id")) {
            (key == "comm" ? task.comm : key == "cgroup" ? task.cgroup : task.container_id) = text;
        } else if (text.empty() && (key == "pid" || key == "tid") && number <= INT32_MAX) {
            (key == "pid" ? task.pid : task.tid) = static_cast<int32_t>(number);
        } else if (text.empty() && key == "mount_namespace") {
            task.mount_namespace = number;
        } else {
            return false;
        }
        return true;
    }

    void read_labels(const PbfFields &fields, Profile::Stack &stack) {
        Profile::Task task;
        std::vector<LabelSet::Label> labels;
        std::deque<std::string> numbers;
        fields.for_each(pprof::SampleField::label, [&](std::string_view bytes) {
            const PbfFields label(bytes);
            const std::string_view key = string(label[pprof::Label::key]);
            const std::string_view text = string(label[pprof::Label::str]);
            const uint64_t number = label[pprof::Label::num];
            builder_.charge(16);
            if (set_member(task, key, text, number)) {
                return;
            }
            if (key == "truncated" && stack.is_cut() && text.starts_with("cut_") &&
                end_called(text)) {
                stack.end = end_called(text).value_or(stack.end);
            } else if (profile_.is_wall() && key == "state" && state_called(text)) {
                stack.state = state_called(text).value_or(stack.state);
            } else if (profile_.is_wall() && key == "idle_thread") {
                stack.is_idle = true;
            } else {
                builder_.charge(64);
                labels.emplace_back(key, !text.empty() ? text
                                                       : numbers.emplace_back(std::to_string(
                                                             static_cast<int64_t>(number))));
            }
        });
        stack.task = builder_.task(std::move(task));
        stack.labels = builder_.labels(std::move(labels));
    }

    // The first mapping is the main program, which in a profile of one process is that process's.
    void name_the_program() {
        std::vector<Profile::Task> &tasks = profile_.tasks;
        const auto is_of_first = [&](const Profile::Task &task) {
            return task.pid == tasks.front().pid;
        };
        if (!mappings_.empty() && profile_.mappings.front().kind == FrameKind::native &&
            !profile_.mappings.front().file.starts_with('[') &&
            std::ranges::all_of(tasks, is_of_first)) {
            for (Profile::Task &task : tasks) {
                task.executable = profile_.mappings.front().file;
                builder_.charge(task.executable.size());
            }
        }
    }

    PbfFields top_;
    ProfileBuilder &builder_;
    Profile &profile_;
    std::vector<std::string_view> strings_;
    std::vector<Profile::Line> functions_;
    // From the file's ids to indices.
    std::unordered_map<uint64_t, uint32_t> mappings_;
    std::unordered_map<uint64_t, uint32_t> function_ids_;
    std::unordered_map<uint64_t, uint32_t> locations_;
    size_t columns_ = 0;
    size_t count_column_ = 0; // `columns_` if there is none
    size_t weight_column_ = 0;
    uint64_t weight_factor_ = 1;
};

} // namespace

void read_pprof(std::string_view bytes, ProfileBuilder &builder) try {
    PprofReader(bytes, builder).read();
} catch (const protozero::exception &) {
    throw syntax_error("it is binary, but not pprof's protobuf; or that is corrupt or cut short");
}

} // namespace perfattach
