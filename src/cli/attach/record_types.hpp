// SPDX-License-Identifier: MIT
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perfattach::cli {

// Which BTF type the records of each perf buffer and ring buffer have. A record does not say.
class RecordTypes {
public:
    // Call it before the object is loaded. Each choice is "TYPE" or "MAP=TYPE".
    RecordTypes(bpf_object *object, const std::vector<std::string> &choices);

    // Returns 0 if it is not known. A perf buffer pads its records.
    uint32_t of(const bpf_map *map, size_t size);

private:
    void choose(const bpf_object *object, const std::string &choice);
    void add_candidate(uint32_t type_id);
    uint32_t guess(const bpf_map *map, size_t size) const;

    const btf *types_;
    std::map<const bpf_map *, uint32_t> declared_; // null stands for every map
    // The structs that globals point to, and then those that globals and per-CPU arrays hold.
    std::vector<uint32_t> pointed_to_;
    std::vector<uint32_t> held_;
    std::map<std::pair<const bpf_map *, size_t>, uint32_t> guesses_;
};

} // namespace perfattach::cli
