// SPDX-License-Identifier: MIT
#include "cli/attach/bpf_maps.hpp"

#include "cli/attach/buffers.hpp"
#include "cli/attach/stack_maps.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <vector>

namespace perfattach::cli {
namespace {

using Buffer = std::vector<uint8_t>;

// Keys of up to 8 bytes sort numerically, and longer keys byte by byte.
struct KeyOrder {
    bool operator()(const Buffer &a, const Buffer &b) const {
        if (std::endian::native == std::endian::little && a.size() <= sizeof(uint64_t)) {
            const auto [x, y] = std::ranges::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend());
            return x != a.rend() && *x < *y;
        }
        return std::ranges::lexicographical_compare(a, b);
    }
};

struct Shape {
    bool listable = true;
    bool array = false;
    bool per_cpu = false;
};

Shape shape_of(const bpf_map *map) {
    switch (bpf_map__type(map)) {
    case BPF_MAP_TYPE_ARRAY:
        return {.array = true};
    case BPF_MAP_TYPE_PERCPU_ARRAY:
        return {.array = true, .per_cpu = true};
    case BPF_MAP_TYPE_PERCPU_HASH:
    case BPF_MAP_TYPE_LRU_PERCPU_HASH:
        return {.per_cpu = true};
    case BPF_MAP_TYPE_HASH:
    case BPF_MAP_TYPE_LRU_HASH:
    case BPF_MAP_TYPE_LPM_TRIE:
    case BPF_MAP_TYPE_STACK_TRACE:
        return {};
    default:
        return {.listable = false};
    }
}

// The kernel returns a value for each possible CPU, each rounded up to 8 bytes.
size_t per_cpu_stride(const bpf_map *map) {
    return (size_t{bpf_map__value_size(map)} + 7) / 8 * 8;
}

size_t lookup_size(const bpf_map *map) {
    if (!shape_of(map).per_cpu) {
        return bpf_map__value_size(map);
    }
    const int cpus = libbpf_num_possible_cpus();
    if (cpus < 0) {
        fail_with_errno("cannot count the possible CPUs");
    }
    return per_cpu_stride(map) * cpus;
}

struct Entries {
    std::map<Buffer, Buffer, KeyOrder> lowest;
    uint64_t total = 0;
    uint64_t zeros = 0; // An array's unused slots.
};

Entries read_entries(const bpf_map *map, size_t limit) {
    Entries entries;
    for_each_entry(map, [&](Bytes key, Bytes value) {
        ++entries.total;
        if (shape_of(map).array && bpf_map__max_entries(map) > 1 && all_zero(value)) {
            ++entries.zeros;
            return;
        }
        entries.lowest.emplace(Buffer(key.begin(), key.end()), Buffer(value.begin(), value.end()));
        if (entries.lowest.size() > limit) {
            entries.lowest.erase(std::prev(entries.lowest.end()));
        }
    });
    return entries;
}

std::string stack_text(const Buffer &key, Bytes stack, StackMaps &stacks) {
    uint32_t id = 0;
    std::memcpy(&id, key.data(), sizeof id);
    return fmt::format("  [{}] =\n{}", id, stacks.text(stack));
}

std::string entry_text(const bpf_map *map, const Buffer &key, Bytes value, BtfText &values) {
    const uint32_t type = bpf_map__btf_value_type_id(map);
    const std::string label = "  [" + values.of(bpf_map__btf_key_type_id(map), key) + "]";
    if (!shape_of(map).per_cpu) {
        return fmt::format("{} = {}\n", label, values.of(type, value));
    }
    std::string text;
    const size_t stride = per_cpu_stride(map);
    for (size_t cpu = 0; cpu < value.size() / stride; ++cpu) {
        const Bytes share = value.subspan(cpu * stride, bpf_map__value_size(map));
        if (!all_zero(share)) {
            text += fmt::format("{} CPU{} = {}\n", label, cpu, values.of(type, share));
        }
    }
    return text.empty() ? label + " is zero on every CPU\n" : text;
}

std::string map_text(const bpf_map *map, size_t limit, BtfText &values, const Buffers &buffers,
                     StackMaps &stacks) {
    const char *type = libbpf_bpf_map_type_str(bpf_map__type(map));
    const std::string title =
        fmt::format("{} ({}", escaped(bpf_map__name(map)), type != nullptr ? type : "unknown");
    if (const auto summary = buffers.summary(map)) {
        return fmt::format("{}): {}\n", title, *summary);
    }
    if (!shape_of(map).listable) {
        return title + "): maps of this type are not printed\n";
    }
    const Entries entries = read_entries(map, limit);
    std::string text =
        fmt::format("{}, {}){}\n", title, count_of(entries.total, "entry", "entries"),
                    entries.total > 0 ? ":" : "");
    for (const auto &[key, value] : entries.lowest) {
        text +=
            stacks.has(map) ? stack_text(key, value, stacks) : entry_text(map, key, value, values);
    }
    if (const uint64_t more = entries.total - entries.zeros - entries.lowest.size()) {
        text += fmt::format("  ... {} more; raise --max-entries to see them\n", with_commas(more));
    }
    if (entries.zeros > 0) {
        text += fmt::format("  ... {} zero\n", count_of(entries.zeros, "entry is", "entries are"));
    }
    return text;
}

// libbpf keeps each section of globals in an array of one entry.
std::string globals_text(const bpf_map *map, const btf *types, BtfText &values) {
    const Entries entries = read_entries(map, 1);
    const Bytes data = entries.lowest.at(Buffer(sizeof(uint32_t)));
    if (types == nullptr) {
        return fmt::format("{}:\n  {}\n", escaped(bpf_map__name(map)), values.of(0, data));
    }
    const btf_type *section = btf__type_by_id(types, bpf_map__btf_value_type_id(map));
    std::string text;
    // A section that BTF does not describe holds only string literals.
    for (uint32_t i = 0; btf_is_datasec(section) && i < btf_vlen(section); ++i) {
        const btf_var_secinfo &place = btf_var_secinfos(section)[i];
        const btf_type *variable = btf__type_by_id(types, place.type);
        const std::string_view name = btf__name_by_offset(types, variable->name_off);
        // bpf_printk() stores its format string in a variable with this name.
        const bool is_format = name.find(".____fmt") != std::string_view::npos;
        if (!is_format && size_t{place.offset} + place.size <= data.size()) {
            text += fmt::format("  {} = {}\n", escaped(name),
                                values.of(variable->type, data.subspan(place.offset, place.size)));
        }
    }
    return text.empty() ? ""
                        : escaped(btf__name_by_offset(types, section->name_off)) + ":\n" + text;
}

} // namespace

void for_each_entry(const bpf_map *map, const std::function<void(Bytes key, Bytes value)> &visit) {
    const int fd = bpf_map__fd(map);
    Buffer key(bpf_map__key_size(map));
    Buffer value(lookup_size(map));
    // The loop is bounded, as a change to the map can restart the iteration.
    for (uint32_t step = 0; shape_of(map).listable && step < bpf_map__max_entries(map); ++step) {
        if (bpf_map_get_next_key(fd, step == 0 ? nullptr : key.data(), key.data()) != 0 ||
            bpf_map_lookup_elem(fd, key.data(), value.data()) != 0) {
            if (errno != ENOENT) {
                fail_with_errno("cannot read the map " + in_quotes(bpf_map__name(map)));
            }
            break;
        }
        visit(key, value);
    }
}

std::string maps_text(const bpf_object *object, size_t limit, const Buffers &buffers,
                      StackMaps &stacks) {
    const btf *types = bpf_object__btf(object);
    BtfText values(types, limit);
    std::vector<std::string> globals;
    std::vector<std::string> maps;
    const bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object) {
        // libbpf's headers add maps of their own, for USDT arguments.
        if (!bpf_map__autocreate(map) ||
            std::string_view(bpf_map__name(map)).starts_with("__bpf_")) {
            continue;
        }
        if (bpf_map__is_internal(map)) {
            globals.push_back(globals_text(map, types, values));
        } else {
            maps.push_back(map_text(map, limit, values, buffers, stacks));
        }
    }
    std::erase(globals, "");
    globals.insert(globals.end(), maps.begin(), maps.end());
    return join(globals, "\n");
}

} // namespace perfattach::cli
