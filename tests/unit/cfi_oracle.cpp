// SPDX-License-Identifier: MIT
// Compares our CFI interpreter with libdw, at every row of every function of real binaries.
#include "base/text.hpp"
#include "unwind/cfi_program.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>

#include "binary/elf_file.hpp"
#include "unit/harness.hpp"

using namespace perfattach;

namespace {

// Both sides are written as "REGISTER=OPERATIONS", where a saved register's end in "deref".
std::string describe(unsigned target, const std::vector<Operation> &operations, bool is_saved) {
    std::string text = fmt::format(" {}=", target);
    for (const auto &[code, first, second] : operations) {
        text += fmt::format("{:x}({:x},{:x})", code, first, second);
    }
    return is_saved ? text + "deref" : text;
}

Operation sum(uint64_t base, uint64_t offset) {
    return {DW_OP_bregx, base, offset};
}

std::string describe(const Recovery &recovery, const FrameRule &rule) {
    if (recovery.operations == 0) {
        return describe(recovery.target, {sum(recovery.base, recovery.offset)}, recovery.is_saved);
    }
    const auto first = rule.operations.begin() + recovery.offset;
    return describe(recovery.target, {first, first + recovery.operations}, recovery.is_saved);
}

std::string describe(const FrameRule &rule) {
    if (rule.kind != FrameRule::Kind::stated) {
        return rule.kind == FrameRule::Kind::outermost ? "outermost" : "broken";
    }
    std::string text = fmt::format("return {} signal {}", rule.return_register, rule.is_signal);
    text += describe(rule.cfa, rule);
    for (const Recovery &recovery : rule.registers) {
        text += describe(recovery, rule);
    }
    return text;
}

std::string describe(unsigned target, std::span<const Dwarf_Op> steps) {
    const bool is_value = steps.back().atom == DW_OP_stack_value;
    steps = steps.first(steps.size() - (is_value ? 1 : 0));
    if (steps.front().atom == DW_OP_regx) {
        const uint64_t source = steps.front().number;
        return describe(target, {sum(source < reg::count ? source : UINT8_MAX, 0)}, false);
    }
    if (steps.front().atom == DW_OP_call_frame_cfa &&
        (steps.size() == 1 || (steps.size() == 2 && steps[1].atom == DW_OP_plus_uconst))) {
        const uint64_t offset = steps.size() == 2 ? steps[1].number : 0;
        // Every frame gives its caller the CFA as its stack pointer, so ours leaves that out.
        return target == reg::sp && is_value && offset == 0
                   ? ""
                   : describe(target, {sum(reg::cfa, offset)}, !is_value);
    }
    std::vector<Operation> operations;
    for (const Dwarf_Op &step : steps) {
        operations.push_back({step.atom, step.number, step.number2});
    }
    return describe(target, operations, !is_value && target != reg::cfa);
}

// Sets `end` to the address of the next row.
std::string libdw_row(Dwarf_CFI *cfi, uint64_t address, uint64_t &end) {
    Dwarf_Frame *frame = nullptr;
    end = address + 1;
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0) {
        return "broken";
    }
    const std::unique_ptr<Dwarf_Frame, void (*)(void *)> owner(frame, free);
    bool is_signal = false;
    const int return_register = dwarf_frame_info(frame, nullptr, &end, &is_signal);
    Dwarf_Op *steps = nullptr;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &steps, &count) != 0 || count == 0) {
        return "broken";
    }
    std::string text = fmt::format("return {} signal {}", return_register, is_signal);
    text += describe(reg::cfa, {steps, count});
    for (unsigned target = 0; target < reg::count; target++) {
        std::array<Dwarf_Op, 3> room{};
        assert_int_equal(dwarf_frame_register(frame, target, room.data(), &steps, &count), 0);
        const bool is_undefined = count == 0 && steps != nullptr;
        if (is_undefined && target == reg::return_address && return_register == int(target)) {
            return "outermost";
        }
        text += count != 0 ? describe(target, {steps, count}) : "";
    }
    return text;
}

void compare_with_libdw(const std::string &path, size_t fewest_rows) {
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    assert_true(fd.get() >= 0);
    const CodeFile file(fd);
    CfiTable table(file, CfiTable::Section::eh_frame, size_t{64} << 20);
    const std::unique_ptr<Elf, int (*)(Elf *)> elf(elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr),
                                                   elf_end);
    const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI *)> cfi(dwarf_getcfi_elf(elf.get()),
                                                               dwarf_cfi_end);
    size_t rows = 0;
    const ElfFile segments(fd);
    for (const Segment &code : segments.segments()) {
        uint64_t end = 0;
        for (uint64_t at = code.address; code.is_code && at < code.address + code.size; at = end) {
            const std::string theirs = libdw_row(cfi.get(), at, end);
            const auto function = table.find(at);
            // At its first address and its last, so that each row ends where libdw's does.
            for (const uint64_t address : {at, end - 1}) {
                const std::string ours =
                    function ? describe(stated_rule(*function, address)) : "broken";
                assert_text(fmt::format("{:x}: {}", address, ours),
                            fmt::format("{:x}: {}", address, theirs));
            }
            rows += theirs != "broken" ? 1 : 0;
        }
    }
    fmt::print("{} rows of {} agree\n", rows, path);
    assert_true(rows >= fewest_rows);
}

std::string path_of_library(const char *name) {
    void *library = dlopen(name, RTLD_LAZY);
    link_map *map = nullptr;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void *>(&map)) != 0) {
        print_message("missing: %s\n", name);
        skip();
    }
    return map->l_name;
}

// A file of the target's distribution that the build has copied.
std::string fixture(const char *name) {
    const std::string path = fmt::format("{}/cfi_{}", FIXTURES, name);
    if (access(path.c_str(), R_OK) != 0) {
        print_message("missing: %s\n", name);
        skip();
    }
    return path;
}

} // namespace

TEST(every_row_of_the_c_library_is_as_libdw_has_it) {
    compare_with_libdw(path_of_library("libc.so.6"), 10'000);
}

TEST(every_row_of_the_cpp_library_is_as_libdw_has_it) {
    compare_with_libdw(path_of_library("libstdc++.so.6"), 10'000);
}

TEST(every_row_of_openssl_is_as_libdw_has_it) {
    compare_with_libdw(fixture("libcrypto"), 10'000);
}

TEST(every_row_of_a_rust_binary_is_as_libdw_has_it) {
    compare_with_libdw(fixture("rg"), 10'000);
}
