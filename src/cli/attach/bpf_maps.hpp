// SPDX-License-Identifier: MIT
#pragma once

#include <bpf/libbpf.h>

#include <string>

namespace perfattach::cli {

// A loaded object's globals and maps, with at most `limit` entries of each map or array.
std::string maps_text(const bpf_object *object, size_t limit);

} // namespace perfattach::cli
