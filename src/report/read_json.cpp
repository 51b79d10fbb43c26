// SPDX-License-Identifier: MIT
// The parser's events are used as they come, since a tree of the whole file would be many times its
// size.
#include "base/text.hpp"
#include "report/frame_kinds.hpp"
#include "report/reading.hpp"
#include "report/wording.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace perfattach {
namespace {

// One object of the array, so far.
struct JsonStack {
    Profile::Task task;
    Profile::Stack stack{.end = PERFATTACH_STACK_UNSTATED};
    // The members of an object come in any order, so its user frames are made at its end.
    std::vector<std::string> user_names;
    std::vector<std::string> user_kinds;
    std::vector<std::string> user_runtimes;
    std::vector<std::string> labels; // keys and values in turn
    std::optional<uint64_t> count;
    std::optional<uint64_t> weight;
    bool has_frames = false;
    bool has_state = false;
    bool has_values = false;
    bool is_cut = false;
};

// Later versions may add fields, so those that it does not know are skipped.
class JsonReader {
public:
    explicit JsonReader(ProfileBuilder &builder) : builder_(builder) {}

    bool null() { return scalar(); }
    bool boolean(bool value) {
        at_.stack.is_idle |= depth_ == in_stack && field_ == "idleThread" && value;
        at_.is_cut |= depth_ == in_stack && field_ == "truncated" && value;
        return scalar();
    }
    bool number_integer(int64_t /*negative*/) { return scalar(); }
    bool number_float(double value, const std::string & /*text*/) {
        // Some tools rewrite a whole number as 1e6 or 12.0.
        const bool is_whole = value >= 0 && value < 0x1p63 && value == std::floor(value);
        return is_whole ? number_unsigned(static_cast<uint64_t>(value)) : scalar();
    }
    bool number_unsigned(uint64_t value);
    bool string(std::string &text);
    bool binary(nlohmann::json::binary_t & /*bytes*/) { return scalar(); }
    bool key(std::string &name) {
        (depth_ == in_stack ? field_ : inner_key_) = name;
        return true;
    }
    bool start_object(size_t /*size*/) {
        if (depth_ == in_field && field_ == "timeline") {
            builder_.charge(sizeof(TimedWeight));
            at_.stack.times.emplace_back();
        }
        at_.has_values |= depth_ == in_stack && field_ == "values";
        return enter();
    }
    bool end_object() {
        if (--depth_ == in_array) {
            add_stack();
        }
        return true;
    }
    bool start_array(size_t /*size*/) {
        at_.has_frames |= depth_ == in_stack && is_in_frames();
        builder_.profile.flags |= depth_ == in_stack && field_ == "timeline"
                                      ? uint32_t{PERFATTACH_INFO_FLAG_TIMELINE}
                                      : 0;
        return (depth_ != in_array || scalar()) && enter();
    }
    bool end_array() {
        depth_--;
        return true;
    }
    static bool parse_error(size_t position, const std::string & /*token*/,
                            const std::exception & /*cause*/) {
        throw syntax_error("its JSON is malformed or cut short at byte {}", position);
    }

    void finish();

private:
    enum Depth : uint8_t { in_array = 1, in_stack, in_field, in_element, deepest = 64 };

    bool is_in_frames() const { return field_ == "userStack" || field_ == "kernelStack"; }
    Error refusal(std::string_view what) const {
        return syntax_error("element {} of its array {}", stacks_ + 1, what);
    }
    bool enter() { return ++depth_ <= deepest ? true : throw refusal("is nested too deeply"); }
    // For a value that was not used.
    bool scalar() const {
        if (depth_ == in_array) {
            throw refusal("is not an object");
        }
        if ((depth_ == in_stack && (field_ == "count" || field_ == "weight")) ||
            (depth_ == in_field && (is_in_frames() || field_ == "values"))) {
            throw refusal(fmt::format("has a bad value in \"{}\"", field_));
        }
        return true;
    }
    void add_value(uint64_t value);
    void add_user_frames();
    void add_stack();

    ProfileBuilder &builder_;
    size_t depth_ = 0;
    size_t stacks_ = 0;
    std::string field_;
    std::string inner_key_;
    JsonStack at_;
    bool is_wall_ = false;
    bool has_weights_ = false;
};

bool JsonReader::number_unsigned(uint64_t value) {
    const auto id = static_cast<int32_t>(std::min<uint64_t>(value, INT32_MAX));
    if (depth_ == in_stack) {
        at_.count = field_ == "count" ? value : at_.count;
        at_.weight = field_ == "weight" ? value : at_.weight;
        builder_.profile.period = field_ == "period" ? value : builder_.profile.period;
        at_.task.pid = field_ == "pid" ? id : at_.task.pid;
        at_.task.tid = field_ == "tid" ? id : at_.task.tid;
        at_.task.cgroup_id = field_ == "cgroupId" ? value : at_.task.cgroup_id;
        at_.task.mount_namespace = field_ == "mountNamespace" ? value : at_.task.mount_namespace;
    } else if (depth_ == in_field && field_ == "values") {
        add_value(value);
    } else if (depth_ == in_element && field_ == "timeline" && !at_.stack.times.empty()) {
        TimedWeight &sample = at_.stack.times.back();
        sample.time = inner_key_ == "timeNs" ? value : sample.time;
        sample.weight = inner_key_ == "weight" ? value : sample.weight;
    } else {
        return scalar();
    }
    return true;
}

// Until finish(), the first event is among the others.
void JsonReader::add_value(uint64_t value) {
    std::vector<ValueType> &events = builder_.profile.other_events;
    const std::string name = printable(inner_key_);
    const size_t index = std::ranges::find(events, name, &ValueType::name) - events.begin();
    if (index == most_value_types) {
        throw refusal(fmt::format("has more values than the limit of {}", most_value_types));
    }
    if (index == events.size()) {
        events.push_back({name, is_cpu_clock(name) || name == "wall" ? "ns" : ""});
    }
    at_.stack.other_values.resize(events.size());
    at_.stack.other_values[index] = value;
}

bool JsonReader::string(std::string &text) {
    if (depth_ == in_field && field_ == "kernelStack") {
        builder_.charge(sizeof(uint32_t));
        at_.stack.locations.push_back(
            builder_.frame(text.empty() ? "[unknown]" : text, FrameKind::kernel));
        return true;
    }
    for (const auto &[name, list] : {std::pair{"userStack", &at_.user_names},
                                     {"userKinds", &at_.user_kinds},
                                     {"userRuntimes", &at_.user_runtimes}}) {
        if (depth_ == in_field && field_ == name) {
            ProfileBuilder::check_depth(list->size() + 1);
            list->push_back(text);
            return true;
        }
    }
    if (depth_ == in_field && field_ == "labels") {
        builder_.charge(2 * sizeof(std::string));
        at_.labels.insert(at_.labels.end(), {inner_key_, text});
    } else if (depth_ == in_stack && field_ == "stackEnd") {
        at_.stack.end = end_called(text).value_or(PERFATTACH_STACK_UNSTATED);
    } else if (depth_ == in_stack && field_ == "state") {
        at_.stack.state = state_called(text).value_or(state_running);
        at_.has_state = state_called(text).has_value();
    } else if (depth_ == in_stack) {
        for (const auto &[name, member] : {std::pair{"comm", &at_.task.comm},
                                           {"executable", &at_.task.executable},
                                           {"cgroup", &at_.task.cgroup},
                                           {"containerId", &at_.task.container_id}}) {
            *member = field_ == name ? text : *member;
        }
    }
    return scalar();
}

// A script may have added or removed names, and left the other arrays as they were.
void JsonReader::add_user_frames() {
    const size_t count = at_.user_names.size();
    for (size_t i = 0; i < count; i++) {
        const std::string &name = at_.user_names[i];
        builder_.charge(sizeof(uint32_t));
        at_.stack.locations.push_back(builder_.frame(
            name.empty() ? "[unknown]" : name,
            at_.user_kinds.size() == count ? user_kind_called(at_.user_kinds[i])
                                           : FrameKind::native,
            at_.user_runtimes.size() == count ? runtime_called(at_.user_runtimes[i]) : ""));
    }
}

void JsonReader::add_stack() {
    if (!at_.count || !at_.has_frames) {
        throw refusal(R"(is no stack: it lacks "count" or "userStack")");
    }
    // A profile with no weights is written with its counts in their place, and no values.
    const bool has_weight = at_.weight && (!at_.has_values || !at_.stack.other_values.empty());
    if (stacks_ == 0) {
        is_wall_ = at_.has_state;
        has_weights_ = has_weight;
    }
    if (at_.has_state != is_wall_ || has_weight != has_weights_ || (is_wall_ && !has_weight) ||
        (!is_wall_ && at_.stack.times.size() > *at_.count)) {
        throw refusal("has weights, times or a state that do not agree with the rest");
    }
    Profile::Stack &stack = at_.stack;
    stack.end = at_.is_cut && !stack.is_cut() ? PERFATTACH_STACK_CUT_UNSTATED : stack.end;
    add_user_frames();
    stack.values =
        values_in_file(stack, *at_.count, has_weight ? *at_.weight : *at_.count, is_wall_);
    stack.task = builder_.task(std::move(at_.task));
    std::vector<LabelSet::Label> labels;
    for (size_t i = 0; i < at_.labels.size(); i += 2) {
        labels.emplace_back(at_.labels[i], at_.labels[i + 1]);
    }
    stack.labels = builder_.labels(std::move(labels));
    Profile &profile = builder_.profile;
    // We write such a stack when we convert folded stacks.
    profile.flags |=
        at_.has_values && !has_weight ? uint32_t{PERFATTACH_INFO_FLAG_UNKNOWN_UNIT} : 0;
    for (const auto &[time, weight] : stack.times) {
        profile.time_ns = profile.end_ns == 0 ? time : std::min(profile.time_ns, time);
        profile.end_ns = std::max(profile.end_ns, time);
    }
    builder_.add(std::move(stack));
    at_ = {};
    field_.clear();
    stacks_++;
}

// Tools reorder an object's members, so the first event is found by its values.
void JsonReader::finish() {
    Profile &profile = builder_.profile;
    std::vector<ValueType> &events = profile.other_events;
    profile.add_up();
    const size_t first = std::ranges::find(profile.other_totals, profile.totals[event_weight]) -
                         profile.other_totals.begin();
    const ValueType unnamed{has_weights_ ? std::string(unnamed_event) : ""};
    set_event(profile,
              is_wall_                ? ValueType{"cpu-clock", "ns"}
              : first < events.size() ? events[first]
                                      : unnamed,
              is_wall_);
    const auto drop_first = [&](auto &list) {
        if (is_wall_) {
            list.clear();
        } else if (first < list.size()) {
            list.erase(list.begin() + static_cast<ptrdiff_t>(first));
        }
    };
    for (Profile::Stack &stack : profile.stacks) {
        drop_first(stack.other_values);
    }
    drop_first(events);
}

} // namespace

void read_json(std::string_view text, ProfileBuilder &builder) {
    JsonReader reader(builder);
    // sax_parse() would also link the parsers of five binary formats.
    using Input = decltype(nlohmann::detail::input_adapter(text.begin(), text.end()));
    nlohmann::detail::parser<nlohmann::json, Input>(
        nlohmann::detail::input_adapter(text.begin(), text.end()))
        .sax_parse(&reader);
    reader.finish();
}

} // namespace perfattach
