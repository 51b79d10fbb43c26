// SPDX-License-Identifier: MIT
#pragma once

#include <bpf/btf.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace perfattach::cli {

using Bytes = std::span<const uint8_t>;

bool all_zero(Bytes bytes);

// Writes a value on one line, much as C would initialise it.
class BtfText {
public:
    // `types` may be null. An array shows at most `limit` elements.
    BtfText(const btf *types, size_t limit);
    BtfText(const BtfText &) = delete;
    BtfText &operator=(const BtfText &) = delete;

    // Falls back to hexadecimal if `type_id` is 0. `bytes` may be fewer than the type has.
    std::string of(uint32_t type_id, Bytes bytes);

private:
    std::string of_array(uint32_t element_id, Bytes bytes);
    std::string of_members(const btf_type *type, Bytes bytes);
    std::string from_libbpf(uint32_t type_id, Bytes bytes, bool with_names);
    std::string hex(Bytes bytes) const;

    const btf *types_;
    size_t limit_;
    std::string dumped_;
    std::unique_ptr<btf_dump, decltype(&btf_dump__free)> dumper_{nullptr, btf_dump__free};
};

} // namespace perfattach::cli
