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

class GoFormat final : public RuntimeFormat {
public:
    bool recognises(const ElfFile &file) const override { return is_go(file); }

    // A binary with C code has an .eh_frame if the C linker linked it, or versioned imports if Go's
    // linker did.
    bool has_all_code_of(const ElfFile &file) const override {
        return !file.section(".eh_frame") && !file.section_of_type(SHT_GNU_verneed);
    }

    void name_functions(const ElfFile &file, Naming &naming) const override {
        name_go_functions(file, true, naming);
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
