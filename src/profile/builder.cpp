// SPDX-License-Identifier: MIT
#include "profile/builder.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// A small file can refer to a long name or a deep stack many times over.
constexpr size_t most_charged = size_t{1} << 30;
constexpr size_t most_stack_frames = 65'536;
constexpr size_t most_stack_labels = 1024;
constexpr size_t most_notes = 64;

void append_number(std::string &key, uint64_t number) {
    key.append(reinterpret_cast<const char *>(&number), sizeof number);
}

std::string key_of(std::initializer_list<uint64_t> numbers,
                   std::initializer_list<std::string *> texts = {}) {
    std::string key;
    for (const uint64_t number : numbers) {
        append_number(key, number);
    }
    for (std::string *text : texts) {
        *text = printable(*text);
        key.append(*text).push_back('\0');
    }
    return key;
}

} // namespace

void ProfileBuilder::check_depth(size_t frames) {
    if (frames > most_stack_frames) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "a stack has more frames than the limit of {}",
                    most_stack_frames);
    }
}

void ProfileBuilder::charge(size_t bytes) {
    if (bytes > most_charged - charged_) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "its stacks and names come to more than the limit of 1 GiB; use a shorter "
                    "profile, or fewer");
    }
    charged_ += bytes;
}

uint32_t ProfileBuilder::index_of(char table, std::string key, size_t next) {
    constexpr size_t entry_bytes = 256;
    key += table;
    const size_t size = key.size();
    const auto [entry, is_new] = indices_.try_emplace(std::move(key), next);
    charge(is_new ? entry_bytes + (2 * size) : size / 8);
    return entry->second;
}

SharedText ProfileBuilder::text(std::string_view raw) {
    const uint32_t index = index_of('x', std::string(raw), texts_.size());
    return index < texts_.size() ? texts_[index] : texts_.emplace_back(printable(raw));
}

uint32_t ProfileBuilder::mapping(Profile::Mapping added) {
    const uint32_t index = index_of(
        'm',
        key_of({added.start, added.limit, added.file_offset, static_cast<uint64_t>(added.kind)},
               {&added.file, &added.build_id, &added.file_hash, &added.runtime}),
        profile.mappings.size());
    if (index == profile.mappings.size()) {
        profile.mappings.push_back(std::move(added));
    }
    return index;
}

uint32_t ProfileBuilder::location(Profile::Location added) {
    std::string key = key_of({added.mapping, added.address, added.file_offset,
                              added.function_offset, static_cast<uint64_t>(added.kind)});
    for (const Profile::Line &line : added.lines) {
        // The writers copy a location's names.
        charge(line.function.size() + line.source_file.size());
        key += key_of({reinterpret_cast<uintptr_t>(line.function.view().data()),
                       reinterpret_cast<uintptr_t>(line.source_file.view().data()), line.number});
    }
    charge(profile.mappings[added.mapping].file.size());
    const uint32_t index = index_of('l', std::move(key), profile.locations.size());
    if (index == profile.locations.size()) {
        profile.locations.push_back(std::move(added));
    }
    return index;
}

uint32_t ProfileBuilder::frame(std::string_view name, FrameKind kind, std::string_view runtime) {
    std::string key(name);
    key.append(runtime).append({static_cast<char>(runtime.size()), static_cast<char>(kind)});
    const uint32_t index = index_of('f', std::move(key), profile.locations.size());
    if (index == profile.locations.size()) {
        profile.locations.push_back(
            {.mapping = mapping({.file = kind == FrameKind::kernel ? "[kernel]" : "",
                                 .kind = kind,
                                 .runtime = std::string(runtime)}),
             .lines = {{text(name)}},
             .kind = kind});
    }
    return index;
}

uint32_t ProfileBuilder::task(Profile::Task added) {
    std::string key = key_of({static_cast<uint64_t>(added.pid), static_cast<uint64_t>(added.tid),
                              added.mount_namespace, added.cgroup_id, added.resource},
                             {&added.comm, &added.executable, &added.cgroup, &added.container_id});
    for (const auto &[name, value] : added.labels) {
        key.append(name).append(1, '\0').append(value).push_back('\0');
    }
    const uint32_t index = index_of('t', std::move(key), profile.tasks.size());
    if (index == profile.tasks.size()) {
        profile.tasks.push_back(std::move(added));
    }
    return index;
}

uint32_t ProfileBuilder::labels(std::vector<LabelSet::Label> added) {
    if (added.size() > most_stack_labels) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "a stack has more labels than the limit of {}",
                    most_stack_labels);
    }
    for (const auto &[name, value] : added) {
        charge(name.size() + value.size());
    }
    LabelSet set(std::move(added));
    if (set.empty()) {
        return 0;
    }
    std::string key;
    for (const auto &[name, value] : set.labels()) {
        key.append(name).append(1, '\0').append(value).push_back('\0');
    }
    const uint32_t index = index_of('b', std::move(key), profile.label_sets.size());
    if (index == profile.label_sets.size()) {
        profile.label_sets.push_back(std::move(set));
    }
    return index;
}

void ProfileBuilder::add(Profile::Stack stack) {
    sums_.resize(std::max(sums_.size(), most_values + stack.other_values.size()));
    for (size_t i = 0; i < most_values + stack.other_values.size(); i++) {
        const uint64_t value =
            i < most_values ? stack.values[i] : stack.other_values[i - most_values];
        if (value > INT64_MAX - sums_[i]) {
            throw Error(EOVERFLOW, PERFATTACH_REASON_LIMIT,
                        "its values add up to more than 63 bits");
        }
        sums_[i] += value;
    }
    std::string key = key_of({stack.task, stack.labels, stack.end, stack.state, stack.is_idle});
    size_t frames = 0;
    for (const uint32_t &location : stack.locations) {
        key.append(reinterpret_cast<const char *>(&location), sizeof location);
        frames += std::max<size_t>(profile.locations[location].lines.size(), 1);
    }
    check_depth(frames);
    charge((2 * frames) + (stack.times.size() * sizeof(TimedWeight)) +
           (stack.other_values.size() * sizeof(uint64_t)));
    const uint32_t index = index_of('s', std::move(key), profile.stacks.size());
    if (index == profile.stacks.size()) {
        profile.stacks.push_back(std::move(stack));
        return;
    }
    Profile::Stack &sum = profile.stacks[index];
    add_values(sum.values, stack.values);
    add_values(sum.other_values, stack.other_values);
    sum.times.insert(sum.times.end(), stack.times.begin(), stack.times.end());
}

void ProfileBuilder::note(const Error &error) {
    const auto is_same = [&](const Error &each) {
        return std::string_view(each.what()) == error.what();
    };
    if (profile.notes.size() < most_notes && std::ranges::none_of(profile.notes, is_same)) {
        profile.notes.push_back(error);
    }
}

Profile ProfileBuilder::finish() {
    indices_.clear();
    profile.add_up();
    const bool has_counts = profile.has_counts();
    std::multimap<uint64_t, Profile::Stack *, std::greater<>> ranked;
    for (Profile::Stack &stack : profile.stacks) {
        ranked.emplace(has_counts ? rank_of(stack.values) : stack.values[profile.weight()], &stack);
    }
    std::vector<Profile::Stack> sorted;
    sorted.reserve(ranked.size());
    for (const auto &[rank, stack] : ranked) {
        sorted.push_back(std::move(*stack));
    }
    profile.stacks = std::move(sorted);
    return std::move(profile);
}

} // namespace perfattach
