// SPDX-License-Identifier: MIT
#include "cli/attach/record_types.hpp"

#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach::cli {

RecordTypes::RecordTypes(bpf_object *object, const std::vector<std::string> &choices)
    : types_(bpf_object__btf(object)) {
    bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object) {
        const uint32_t value = bpf_map__btf_value_type_id(map);
        const bpf_map_type kind = bpf_map__type(map);
        if (value == 0 || bpf_map__is_internal(map) ||
            std::string_view(bpf_map__name(map)).starts_with("__bpf_")) {
            continue;
        }
        // A record that is too large for the stack is built in a per-CPU array.
        if (kind == BPF_MAP_TYPE_PERCPU_ARRAY) {
            add_candidate(value);
        } else if (kind == BPF_MAP_TYPE_RINGBUF ||
                   (kind == BPF_MAP_TYPE_PERF_EVENT_ARRAY &&
                    btf_is_composite(btf__type_by_id(types_, btf__resolve_type(types_, value))))) {
            // A buffer may declare its records as its values, as cilium/ebpf allows. The kernel
            // does not.
            declared_[map] = value;
            bpf_map__set_value_size(map, kind == BPF_MAP_TYPE_RINGBUF ? 0 : sizeof(uint32_t));
        }
    }
    for (uint32_t id = 1; types_ && id < btf__type_cnt(types_); id++) {
        if (const btf_type *type = btf__type_by_id(types_, id);
            btf_is_var(type) &&
            !bpf_object__find_map_by_name(object, btf__name_by_offset(types_, type->name_off))) {
            add_candidate(type->type);
        }
    }
    for (const std::string &choice : choices) {
        choose(object, choice);
    }
}

void RecordTypes::add_candidate(uint32_t type_id) {
    int id = btf__resolve_type(types_, type_id);
    const bool is_pointer = id > 0 && btf_is_ptr(btf__type_by_id(types_, id));
    id = is_pointer ? btf__resolve_type(types_, btf__type_by_id(types_, id)->type) : id;
    std::vector<uint32_t> &list = is_pointer ? pointed_to_ : held_;
    if (id > 0 && btf_is_composite(btf__type_by_id(types_, id)) &&
        std::ranges::count(list, id) == 0) {
        list.push_back(id);
    }
}

void RecordTypes::choose(const bpf_object *object, const std::string &choice) {
    const Halves halves = cut(choice, '=');
    std::string_view words = trim(halves.found ? halves.after : halves.before);
    if (words.starts_with("struct ") || words.starts_with("union ")) {
        take_word(words);
    }
    const std::string name(words);
    const bpf_map *map =
        halves.found
            ? bpf_object__find_map_by_name(object, std::string(trim(halves.before)).c_str())
            : nullptr;
    if (halves.found && !map) {
        throw Failure("--type: the object has no map " + in_quotes(halves.before), exit_usage);
    }
    for (const uint32_t kind : {BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_TYPEDEF, BTF_KIND_INT}) {
        if (const int id = types_ ? btf__find_by_name_kind(types_, name.c_str(), kind) : -1;
            id > 0) {
            declared_[map] = id;
            return;
        }
    }
    throw Failure(fmt::format("--type: the object's BTF has no type {}; compile with -g, and keep "
                              "the type with a global that points to it",
                              in_quotes(name)),
                  exit_usage);
}

uint32_t RecordTypes::of(const bpf_map *map, size_t size) {
    for (const bpf_map *key : {map, static_cast<const bpf_map *>(nullptr)}) {
        if (const auto declared = declared_.find(key); declared != declared_.end()) {
            return declared->second;
        }
    }
    const auto [known, is_new] = guesses_.try_emplace({map, size});
    return is_new ? known->second = guess(map, size) : known->second;
}

uint32_t RecordTypes::guess(const bpf_map *map, size_t size) const {
    // In a perf buffer a record follows its 32-bit size, and is padded to end on a word.
    const bool is_padded = bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY;
    const auto fits = [&](uint32_t id) {
        const size_t own = btf__type_by_id(types_, id)->size;
        return size == (is_padded ? ((own + 4 + 7) / 8 * 8) - 4 : own);
    };
    const std::vector<uint32_t> &list =
        std::ranges::any_of(pointed_to_, fits) ? pointed_to_ : held_;
    const auto matches = std::ranges::count_if(list, fits);
    if (matches == 1) {
        const uint32_t id = *std::ranges::find_if(list, fits);
        tell(fmt::format(
            "the records of {} have the size of {}, so they are printed as that; --type gives "
            "another",
            bpf_map__name(map),
            in_quotes(btf__name_by_offset(types_, btf__type_by_id(types_, id)->name_off))));
        return id;
    }
    // Records of any size would otherwise give a line each.
    if (std::ranges::count(guesses_, map, [](const auto &entry) { return entry.first.first; }) ==
        1) {
        tell(fmt::format(
            "{} type has the size of the records of {}, so they are printed as bytes; give --type",
            matches == 0 ? "no" : "more than one", bpf_map__name(map)));
    }
    return 0;
}

} // namespace perfattach::cli
