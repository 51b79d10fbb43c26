// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "binary/runtime_format.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace perfattach {

// A range of a file, and the address at which it is loaded.
struct FileRange {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t address = 0;
};

// Machine code, in a file or in a process.
class CodeSource {
public:
    static constexpr size_t margin = 32;

    // Returns the code at `address`, with `margin` readable bytes on either side, or null. The
    // pointer is valid until the next call.
    virtual const uint8_t *code_at(uint64_t address) = 0;
    virtual bool is_managed() const = 0;

protected:
    ~CodeSource() = default;
};

// Reads the code and the unwind tables of an ELF file for this machine, a few bytes at a time.
// Any other file has neither.
class CodeFile final : public CodeSource {
public:
    explicit CodeFile(const Fd &file);

    bool has_code() const { return !code_.empty(); }
    bool is_managed() const override { return runtime_ && runtime_->manages_stacks(); }
    bool is_root_return(const uint8_t *code) const {
        return runtime_ && runtime_->is_root_return(code);
    }
    uint64_t entry() const { return entry_; }
    const FileRange &eh_frame_header() const { return eh_frame_header_; }
    const FileRange &eh_frame() const { return eh_frame_; }
    const FileRange &debug_frame() const { return debug_frame_; }

    // Returns the number of bytes read, which is short at the end of the range or of the file.
    size_t read(const FileRange &range, uint64_t position, void *to, size_t size) const;

    const uint8_t *code_at(uint64_t address) override;

private:
    int fd_;
    const RuntimeFormat *runtime_ = nullptr;
    uint64_t entry_ = 0;
    std::vector<FileRange> code_;
    FileRange eh_frame_header_;
    FileRange eh_frame_;
    FileRange debug_frame_;
    FileRange cached_; // the addresses that window_ serves
    std::array<uint8_t, 256 + (2 * margin)> window_{};
};

} // namespace perfattach
