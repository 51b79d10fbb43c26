// SPDX-License-Identifier: MIT
// What is special about a Go binary.
#include "runtimes/go/go.hpp"
#include "runtimes/go/names.hpp"
#include "runtimes/go/pclntab.hpp"
#include "unwind/instruction.hpp"

#include <elf.h>

#include <cstring>

namespace perfattach {
namespace {

// The check ends with `cmp 16(%r14),%rsp` or `%r12`, and `jbe`. A large frame first works out %r12.
size_t x86_stack_check_size(std::span<const uint8_t> code) {
    const std::string_view text(reinterpret_cast<const char *>(code.data()), code.size());
    const bool uses_r12 = text.starts_with("\x4c\x8d") || text.starts_with("\x49\x89\xe4");
    const size_t at =
        text.substr(0, uses_r12 ? 24 : 4).find(uses_r12 ? "\x4d\x3b\x66\x10" : "\x49\x3b\x66\x10");
    if (at == std::string_view::npos) {
        return 0;
    }
    const std::string_view branch = text.substr(at + 4);
    return branch.starts_with('\x76') ? at + 6 : branch.starts_with("\x0f\x86") ? at + 10 : 0;
}

// The check starts with `ldr x16, [x28, #16]`, and ends with `b.ls`.
size_t arm64_stack_check_size(std::span<const uint8_t> code) {
    std::array<uint32_t, 8> words{};
    std::memcpy(words.data(), code.data(), sizeof words);
    for (size_t i = 1; words[0] == 0xf9400b90 && i < words.size(); i++) {
        if ((words[i] & 0xff00001f) == 0x54000009) {
            return 4 * (i + 1);
        }
    }
    return 0;
}

class GoFormat final : public RuntimeFormat {
public:
    bool recognises(const ElfFile &file) const override { return is_go(file); }

    // A binary with C code has an .eh_frame if the C linker linked it, or versioned imports if Go's
    // linker did.
    bool has_all_code_of(const ElfFile &file) const override {
        return !file.section(".eh_frame") && !file.section_of_type(SHT_GNU_verneed);
    }

    std::unique_ptr<RuntimeNames> open_names(const ElfFile &file,
                                             size_t text_memory) const override {
        return open_go_names(file, text_memory);
    }

    // A function starts again after it has grown its stack or been preempted, so the probe goes
    // after the branch that tests for both.
    uint64_t entry_probe_address(const ElfFile &file, uint64_t address) const override {
        std::array<uint8_t, 40> code{};
        if (const auto offset = file.file_offset(address)) {
            file.reader().read(*offset, code.data(), code.size());
        }
        return address + (file.machine() == EM_AARCH64  ? arm64_stack_check_size(code)
                          : file.machine() == EM_X86_64 ? x86_stack_check_size(code)
                                                        : 0);
    }

    // The kernel replaces the return address, which Go's runtime needs whenever it moves a stack.
    std::optional<Error> why_no_return_probe(const ElfFile &file, uint64_t address) const override {
        if (!may_be_go_code(file, address)) {
            return std::nullopt;
        }
        return Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                     "a return probe on a Go function would crash the program; use a uprobe on its "
                     "entry, or on the offsets of its return instructions");
    }

    bool manages_stacks() const override { return true; }

    // A goroutine's root return address is the second instruction of runtime.goexit, which is a
    // no-op and then a call.
    bool is_root_return(const uint8_t *code) const override {
        if (on_arm64) {
            constexpr uint32_t mov_x0_x0 = 0xaa0003e0;
            return std::memcmp(code - 4, &mov_x0_x0, 4) == 0 &&
                   instructions().follows_call(code + 4);
        }
        constexpr uint8_t nop = 0x90;
        constexpr uint8_t call = 0xe8;
        return code[-1] == nop && code[0] == call && code[5] == nop &&
               !instructions().follows_call(code);
    }
};

} // namespace

const RuntimeFormat &go_format() {
    static constinit const GoFormat format;
    return format;
}

} // namespace perfattach
