// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <cstring>
#include <dwarf.h>
#include <span>

namespace perfattach {

// Reads the numbers in CFI. After a failure it stays failed, and returns zeros.
class CfiReader {
public:
    // `address` is where the bytes are loaded.
    explicit CfiReader(std::span<const uint8_t> bytes, uint64_t address = 0)
        : rest_(bytes), address_(address) {}

    bool failed() const { return failed_; }
    std::span<const uint8_t> rest() const { return rest_; }

    void fail() {
        failed_ = true;
        rest_ = {};
    }

    std::span<const uint8_t> take(uint64_t size) {
        if (size > rest_.size()) {
            fail();
            return {};
        }
        const auto taken = rest_.first(size);
        rest_ = rest_.subspan(size);
        address_ += size;
        return taken;
    }

    template <typename T>
    T fixed() {
        T value{};
        if (const auto bytes = take(sizeof value); !bytes.empty()) {
            std::memcpy(&value, bytes.data(), sizeof value);
        }
        return value;
    }

    uint64_t leb() { return read_leb(false); }
    // In two's complement.
    uint64_t signed_leb() { return read_leb(true); }

    // A pointer in one of the DW_EH_PE encodings that linkers write.
    uint64_t pointer(uint8_t encoding) {
        const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address_ : 0;
        switch (encoding & ~(DW_EH_PE_pcrel | DW_EH_PE_indirect)) {
        case DW_EH_PE_absptr:
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8:
            return base + fixed<uint64_t>();
        case DW_EH_PE_udata4:
            return base + fixed<uint32_t>();
        case DW_EH_PE_sdata4:
            return base + fixed<int32_t>();
        default:
            fail();
            return 0;
        }
    }

private:
    uint64_t read_leb(bool is_signed) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = fixed<uint8_t>();
            value |= uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) {
                const bool is_negative = is_signed && (byte & 0x40) != 0 && shift + 7 < 64;
                return is_negative ? value | (UINT64_MAX << (shift + 7)) : value;
            }
        }
        fail();
        return 0;
    }

    std::span<const uint8_t> rest_;
    uint64_t address_;
    bool failed_ = false;
};

} // namespace perfattach
