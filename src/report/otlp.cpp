// SPDX-License-Identifier: MIT
// An ExportProfilesServiceRequest of OTLP 1.11, with a resource for each process.
#include "report/otlp_dictionary.hpp"
#include "report/report.hpp"

#include <protozero/pbf_writer.hpp>

#include <algorithm>

namespace perfattach {
namespace {

using protozero::pbf_writer;

// What a process says of itself replaces the caller's defaults, but not what the kernel says of it.
std::string resource_message(const Profile &profile, const Profile::Task &task) {
    enum : uint8_t { attributes = 1, key_field = 1, value_field = 2 };
    const std::string_view program =
        std::string_view(task.executable).substr(task.executable.rfind('/') + 1);
    const std::string service =
        fmt::format("unknown_service{}{}", program.empty() ? "" : ":", program);
    std::map<std::string_view, std::string_view> texts{{"service.name", service}};
    for (const LabelSet *set : {&profile.resource, &profile.label_sets[task.resource]}) {
        for (const auto &[key, value] : set->labels()) {
            texts[key] = value;
        }
    }
    for (const auto &[key, value] : {LabelSet::Label{"process.executable.path", task.executable},
                                     {"process.executable.name", program},
                                     {"process.linux.cgroup", task.cgroup},
                                     {"container.id", task.container_id},
                                     {"process.pid", ""}}) {
        if (!value.empty() || key == "process.pid") {
            texts[key] = value;
        }
    }
    for (const auto &[key, value] : task.labels) {
        texts[key] = value;
    }
    std::string bytes;
    pbf_writer message(bytes);
    for (const auto &[key, text] : texts) {
        const uint64_t number = key == "process.pid" ? task.pid : 0;
        if (!text.empty() || number != 0) {
            pbf_writer attribute(message, attributes);
            attribute.add_string(key_field, key.data(), key.size());
            attribute.add_message(value_field, otlp_value({"", text, number}));
        }
    }
    return bytes;
}

// One of OTLP's profiles, which has one type of value, and times for all its samples or for none.
struct OtlpProfile {
    struct Sample {
        std::vector<uint64_t> values;
        std::vector<uint64_t> times;
    };

    // By the encoded stack, attributes and link.
    std::map<std::string, Sample> samples;
};

class OtlpWriter {
public:
    explicit OtlpWriter(const Profile &profile)
        : profile_(profile), dictionary_(profile), resource_of_task_(profile.tasks.size()) {}

    void write(Output &out) {
        enum : uint8_t { resource_profiles = 1, dictionary = 2 };
        for (const Profile::Stack &stack : profile_.stacks) {
            add(stack);
        }
        // Even with no samples, the request has the losses.
        if (profiles_.empty()) {
            profiles_.emplace_back()[0].emplace();
            resources_.id(resource_message(profile_, {}));
        }
        const auto write_field = [&](protozero::pbf_tag_type field, const std::string &message) {
            std::string bytes;
            pbf_writer(bytes).add_message(field, message);
            out.write(bytes);
        };
        for (size_t i = 0; i < profiles_.size(); i++) {
            write_field(resource_profiles, resource_profiles_message(i));
        }
        write_field(dictionary, dictionary_.message());
    }

private:
    // The indices are sums of these.
    enum Part : uint8_t { timed = 1, off_cpu = 2 };
    using Parts = std::array<std::optional<OtlpProfile>, 4>;

    Parts &parts_for(uint32_t task) {
        std::optional<uint32_t> &index = resource_of_task_[task];
        if (!index) {
            index = resources_.id(resource_message(profile_, profile_.tasks[task]));
            profiles_.resize(resources_.strings().size());
        }
        return profiles_[*index];
    }

    std::string identity_of(const Profile::Stack &stack) {
        enum : uint8_t { stack_index = 1, attribute_indices, link_index };
        const Profile::Task &task = profile_.tasks[stack.task];
        const std::vector<SampleLabel> labels = sample_labels(
            profile_, stack,
            {{"thread.id", "", static_cast<uint64_t>(task.tid)}, {"thread.name", task.comm}});
        const auto text_of = [&](std::string_view key) {
            const auto found = std::ranges::find(labels, key, &SampleLabel::key);
            return found != labels.end() ? found->text : "";
        };
        const uint32_t link = dictionary_.link(text_of(trace_label), text_of(span_label));
        std::vector<uint32_t> attributes;
        for (const SampleLabel &label : labels) {
            const bool is_in_link =
                link != 0 && (label.key == trace_label || label.key == span_label);
            if (!is_in_link && !task.labels.contains(label.key)) {
                attributes.push_back(dictionary_.attribute(label));
            }
        }
        std::string bytes;
        pbf_writer message(bytes);
        message.add_uint32(stack_index, dictionary_.stack(stack));
        message.add_packed_uint32(attribute_indices, attributes.begin(), attributes.end());
        message.add_uint32(link_index, link);
        return bytes;
    }

    void add(const Profile::Stack &stack) {
        Parts &parts = parts_for(stack.task);
        const std::string identity = identity_of(stack);
        const auto sample_in = [&](int is_timed) -> OtlpProfile::Sample & {
            auto &part = parts[is_timed + (stack.state != state_running ? off_cpu : 0)];
            return (part ? *part : part.emplace()).samples[identity];
        };
        const bool counts = !is_weighted(profile_);
        for (const TimedWeight &each : stack.times) {
            OtlpProfile::Sample &sample = sample_in(timed);
            sample.values.push_back(counts ? 1 : each.weight);
            sample.times.push_back(each.time);
        }
        const uint64_t rest = counts ? stack.values[sample_count] - stack.times.size()
                                     : profile_.untimed_weight(stack);
        if (rest != 0) {
            std::vector<uint64_t> &values = sample_in(0).values;
            values.resize(1);
            values[0] += rest;
        }
    }

    std::string resource_profiles_message(size_t index) {
        enum : uint8_t { resource = 1, scope_profiles = 2, scope = 1, profiles = 2, name = 1 };
        std::string bytes;
        pbf_writer message(bytes);
        message.add_message(resource, resources_.strings()[index]);
        {
            pbf_writer of_scope(message, scope_profiles);
            pbf_writer(of_scope, scope).add_string(name, "libperfattach");
            for (size_t part = 0; part < profiles_[index].size(); part++) {
                if (const auto &profile = profiles_[index][part]) {
                    add_profile({of_scope, profiles}, *profile, (part & off_cpu) != 0);
                }
            }
        }
        return bytes;
    }

    void add_profile(pbf_writer message, const OtlpProfile &profile, bool is_off_cpu) {
        enum : uint8_t { sample_type = 1, samples, time, duration, period_type, period };
        enum : uint8_t { values = 4, timestamps = 5, attribute_indices = 11 };
        const ValueType events =
            is_off_cpu
                ? ValueType{"off_cpu", "nanoseconds"}
                : profile_.value_types.at(profile_.has_weights() ? event_weight : sample_count);
        add_type({message, sample_type},
                 is_weighted(profile_) ? events : profile_.value_types.at(sample_count));
        for (const auto &[identity, sample] : profile.samples) {
            std::string bytes = identity;
            pbf_writer rest(bytes);
            rest.add_packed_uint64(values, sample.values.begin(), sample.values.end());
            rest.add_packed_fixed64(timestamps, sample.times.begin(), sample.times.end());
            message.add_message(samples, bytes);
        }
        message.add_fixed64(time, profile_.time_ns);
        message.add_uint64(duration,
                           std::max(profile_.end_ns, profile_.time_ns + 1) - profile_.time_ns);
        add_type({message, period_type}, events);
        message.add_uint64(period, profile_.period);
        const std::vector<uint32_t> losses = take_losses();
        message.add_packed_uint32(attribute_indices, losses.begin(), losses.end());
    }

    void add_type(pbf_writer message, const ValueType &type) {
        enum : uint8_t { type_strindex = 1, unit_strindex };
        message.add_uint32(type_strindex, dictionary_.string(type_name(type.name)));
        message.add_uint32(unit_strindex, dictionary_.string(type.unit));
    }

    // They are not known by process, so the first profile has them all.
    std::vector<uint32_t> take_losses() {
        std::vector<uint32_t> attributes;
        for (const SampleLabel &loss :
             {SampleLabel{"perfattach.lost_samples", "",
                          profile_.lost_buffer + profile_.lost_memory + profile_.lost_otherwise},
              SampleLabel{"perfattach.lost_labels", "", profile_.lost_labels}}) {
            if (loss.number != 0 && !has_told_losses_) {
                attributes.push_back(dictionary_.attribute(loss));
            }
        }
        has_told_losses_ = true;
        return attributes;
    }

    const Profile &profile_;
    OtlpDictionary dictionary_;
    StringTable resources_;       // encoded
    std::vector<Parts> profiles_; // by resource
    std::vector<std::optional<uint32_t>> resource_of_task_;
    bool has_told_losses_ = false;
};

} // namespace

void write_otlp(const Profile &profile, Output &out) {
    OtlpWriter(profile).write(out);
}

} // namespace perfattach
