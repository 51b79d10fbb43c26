// SPDX-License-Identifier: MIT
#pragma once

#include "cli/attach/btf_text.hpp"

#include <bpf/libbpf.h>

#include <functional>
#include <string>

namespace perfattach::cli {

class Buffers;
class StackMaps;

// Visits nothing if the map is of a type that cannot be listed.
void for_each_entry(const bpf_map *map, const std::function<void(Bytes key, Bytes value)> &visit);

// A loaded object's globals and maps, with at most `limit` entries of each map or array.
std::string maps_text(const bpf_object *object, size_t limit, const Buffers &buffers,
                      StackMaps &stacks);

} // namespace perfattach::cli
