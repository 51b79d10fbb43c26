// SPDX-License-Identifier: MIT
#include "abi/arguments.hpp"
#include "abi/frames.hpp"
#include "abi/guard.hpp"
#include "abi/profile_handle.hpp"
#include "kernel/fs/writing.hpp"
#include "report/report.hpp"

#include <memory>

using namespace perfattach;

namespace {

perfattach_format format_of(uint32_t format) {
    if (format > last_format) {
        throw invalid_argument("unknown format {}; it may need a newer libperfattach", format);
    }
    return static_cast<perfattach_format>(format);
}

const Profile::Stack &stack_at(const Profile &profile, uint32_t index) {
    if (index >= profile.stacks.size()) {
        throw invalid_argument("there is no stack {}; the profile has {}", index,
                               profile.stacks.size());
    }
    return profile.stacks[index];
}

perfattach_profile_info info_of(const Profile &profile) {
    const uint64_t lost = profile.lost_buffer + profile.lost_memory + profile.lost_otherwise;
    uint64_t timeline = 0;
    for (const Profile::Stack &stack : profile.stacks) {
        timeline += stack.times.size();
    }
    return {.event = profile.event.c_str(),
            .unit = profile.unit.c_str(),
            .time_ns = profile.time_ns,
            .duration_ns = profile.duration_ns,
            .period = profile.period,
            .taken = profile.totals[sample_count] + lost,
            .reported = profile.totals[sample_count],
            .weight = profile.totals[profile.weight()],
            .lost = lost,
            .lost_buffer = profile.lost_buffer,
            .lost_memory = profile.lost_memory,
            .unsampled = profile.unsampled,
            .stacks = static_cast<uint32_t>(profile.stacks.size()),
            .notes = static_cast<uint32_t>(profile.notes.size()),
            .source = profile.source,
            .stack_bytes = profile.stack_bytes,
            .flags = profile.flags,
            .end_ns = profile.end_ns,
            .lost_labels = profile.lost_labels,
            .timeline = timeline,
            .title = profile.title.c_str(),
            .value_types = profile.value_types.size() + profile.other_events.size()};
}

uint32_t flags_of_stack(const Profile &profile, const Profile::Stack &stack) {
    uint32_t flags = stack.is_cut() ? uint32_t{PERFATTACH_STACK_FLAG_CUT} : 0;
    flags |= stack.is_idle ? uint32_t{PERFATTACH_STACK_FLAG_IDLE_THREAD} : 0;
    flags |= profile.comm_may_be_function(stack)
                 ? uint32_t{PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION}
                 : 0;
    return flags;
}

perfattach_stack describe(const Profile &profile, const Profile::Stack &stack) {
    const Profile::Task &task = profile.tasks[stack.task];
    perfattach_stack result{.comm = task.comm.c_str(),
                            .cgroup = task.cgroup.c_str(),
                            .container_id = task.container_id.c_str(),
                            .executable = task.executable.c_str(),
                            .count = stack.values[sample_count],
                            .weight = stack.values[profile.weight()],
                            .mount_namespace = task.mount_namespace,
                            .cgroup_id = task.cgroup_id,
                            .pid = task.pid,
                            .tid = task.tid,
                            .labels = static_cast<uint32_t>(profile.labels_of(stack).size()),
                            .end = stack.end,
                            .flags = flags_of_stack(profile, stack),
                            .state = bit_of(stack.state)};
    for (const uint32_t index : stack.locations) {
        const Profile::Location &location = profile.locations[index];
        (location.kind == FrameKind::kernel ? result.kernel_frames : result.user_frames) +=
            std::max<size_t>(location.lines.size(), 1);
    }
    return result;
}

// Racing threads each render the same bytes, and the first result is kept.
const std::string &rendered(const perfattach_profile &profile, perfattach_format format) {
    auto &slot = profile.rendered[format];
    const std::string *kept = slot.load();
    if (!kept) {
        auto text = std::make_unique<std::string>();
        write_report(profile, format, [&](std::string_view bytes) { *text += bytes; });
        if (slot.compare_exchange_strong(kept, text.get())) {
            kept = text.release();
        }
    }
    return *kept;
}

} // namespace

int perfattach_profile_get_info(const perfattach_profile *profile, perfattach_profile_info *info,
                                size_t info_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        out.append(info_of(require(profile, "profile")));
    });
}

int perfattach_profile_get_notes(const perfattach_profile *profile, perfattach_error *notes,
                                 size_t capacity, perfattach_error *error) {
    return guard(error,
                 [&] { return copy_notes(require(profile, "profile").notes, notes, capacity); });
}

int perfattach_profile_get_stacks(const perfattach_profile *profile, perfattach_stack *stacks,
                                  size_t capacity, size_t stack_size, perfattach_error *error) {
    return guard(error, [&] {
        const auto &all = require(profile, "profile").stacks;
        auto out = room_for(all.size(), "stacks", stacks, capacity, stack_size);
        for (const Profile::Stack &stack : all) {
            out.append(describe(*profile, stack));
        }
        return out.size();
    });
}

int perfattach_profile_get_frames(const perfattach_profile *profile, uint32_t stack,
                                  perfattach_frame *frames, size_t capacity, size_t frame_size,
                                  perfattach_error *error) {
    return guard(error, [&] {
        const Profile::Stack &chosen = stack_at(require(profile, "profile"), stack);
        const perfattach_stack sizes = describe(*profile, chosen);
        auto out = room_for(sizes.kernel_frames + sizes.user_frames, "frames", frames, capacity,
                            frame_size);
        for (const uint32_t location : chosen.locations) {
            append_frames(profile->mappings, profile->locations[location], out);
        }
        return out.size();
    });
}

int perfattach_profile_get_value_types(const perfattach_profile *profile,
                                       perfattach_value_type *types, size_t capacity,
                                       size_t type_size, perfattach_error *error) {
    return guard(error, [&] {
        const Profile &all = require(profile, "profile");
        const std::vector<uint64_t> totals = all.all_values(all.totals, all.other_totals);
        auto out = room_for(totals.size(), "types", types, capacity, type_size);
        const auto append = [&](const char *name, const char *unit) {
            out.append({name, unit, totals[out.size()]});
        };
        append("samples", "");
        append(all.has_weights() ? all.event.c_str() : "samples", all.unit.c_str());
        if (all.is_wall()) {
            append("wall", "ns");
        }
        for (const ValueType &event : all.other_events) {
            append(event.name.c_str(), event.unit.c_str());
        }
        return out.size();
    });
}

int perfattach_profile_get_values(const perfattach_profile *profile, uint32_t stack,
                                  uint64_t *values, size_t capacity, perfattach_error *error) {
    return guard(error, [&] {
        const Profile::Stack &chosen = stack_at(require(profile, "profile"), stack);
        const std::vector<uint64_t> all = profile->all_values(chosen.values, chosen.other_values);
        auto out = room_for(all.size(), "values", values, capacity, sizeof *values);
        out.append_all(all);
        return out.size();
    });
}

int perfattach_profile_get_labels(const perfattach_profile *profile, uint32_t stack,
                                  perfattach_label *labels, size_t capacity, size_t label_size,
                                  perfattach_error *error) {
    return guard(error, [&] {
        const Profile::Stack &chosen = stack_at(require(profile, "profile"), stack);
        const std::vector<LabelSet::Label> all = profile->labels_of(chosen);
        auto out = room_for(all.size(), "labels", labels, capacity, label_size);
        for (const auto &[key, value] : all) {
            // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a NUL follows each.
            out.append({key.data(), value.data()});
        }
        return out.size();
    });
}

int perfattach_profile_get_timeline(const perfattach_profile *profile, perfattach_sample *samples,
                                    size_t capacity, size_t sample_size, perfattach_error *error) {
    return guard(error, [&] {
        const std::vector<perfattach_sample> all = require(profile, "profile").timeline();
        auto out = room_for(all.size(), "samples", samples, capacity, sample_size);
        for (const perfattach_sample &sample : all) {
            out.append(sample);
        }
        return out.size();
    });
}

int perfattach_profile_write(const perfattach_profile *profile, uint32_t format, int fd,
                             perfattach_error *error) {
    return guard(error, [&] {
        write_report(require(profile, "profile"), format_of(format),
                     [fd](std::string_view bytes) { write_all(fd, bytes); });
    });
}

int perfattach_profile_render(const perfattach_profile *profile, uint32_t format, const char **data,
                              size_t *size, perfattach_error *error) {
    return guard(error, [&] {
        require(data, "data") = nullptr;
        require(size, "size") = 0;
        const std::string &text = rendered(require(profile, "profile"), format_of(format));
        *data = text.c_str();
        *size = text.size();
    });
}

void perfattach_profile_close(perfattach_profile *profile) {
    delete profile;
}
