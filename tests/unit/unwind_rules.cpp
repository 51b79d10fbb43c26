// SPDX-License-Identifier: MIT
// Rules from real libraries and from garbage.
#include "binary/elf_file.hpp"
#include "unwind/call_frame_info.hpp"
#include "unwind/cfi_program.hpp"
#include "unwind/dwarf_expression.hpp"
#include "unwind/inferred_rule.hpp"
#include "unwind/instruction.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "binary/definitions.hpp"
#include "unit/harness.hpp"

using namespace perfattach;
using Kind = FrameRule::Kind;

namespace {

constexpr size_t plenty = size_t{64} << 20;

// A copy of the C library, which a test may damage.
Fd c_library() {
    Dl_info library{};
    assert_true(dladdr(dlsym(RTLD_NEXT, "getppid"), &library));
    const Fd original(open(library.dli_fname, O_RDONLY | O_CLOEXEC));
    Fd copy(memfd_create("libc", MFD_CLOEXEC));
    assert_true(sendfile(copy.get(), original.get(), nullptr, plenty) > 0);
    return copy;
}

uint64_t qsort_in(const Fd &library) {
    const auto binary = Binary::open(Fd(dup(library.get())), {Fd(), Rights()}, "");
    return *find_definitions(*binary, "qsort_r", 1).at("qsort_r").addresses.begin();
}

Kind kind_after(std::vector<uint8_t> program) {
    const CommonCfi common{.data_alignment = -uint64_t{8},
                           .program = {DW_CFA_def_cfa, reg::sp, 8},
                           .return_register = reg::return_address};
    return stated_rule({&common, 0x1000, 16, std::move(program)}, 0x1008).kind;
}

Value value_of(std::initializer_list<Operation> operations) {
    const std::array<uint64_t, 2> words{11, 22};
    Registers registers;
    registers.set(reg::sp, 0x100);
    return evaluate(operations, registers, StackCopy({0x100, std::as_bytes(std::span(words))}));
}

struct Comparison {
    size_t instructions = 0;
    size_t comparable = 0;
    size_t same = 0;
    size_t functions = 0;
    size_t decoded = 0;

    void add(CodeFile &file, const FunctionCfi &function) {
        uint64_t at = function.start;
        while (at < function.start + function.size) {
            const size_t length = perfattach::instructions().decode(file.code_at(at)).length;
            if (length == 0) {
                return;
            }
            if (instructions++ % 16 == 0) {
                add(stated_rule(function, at), inferred_rule(file, at, false));
            }
            at += length;
        }
        functions++;
        decoded += at == function.start + function.size ? 1 : 0;
    }

    void add(const FrameRule &stated, const std::optional<FrameRule> &inferred) {
        if (inferred && !inferred->loses_sp && stated.kind == Kind::stated &&
            stated.cfa.base == inferred->cfa.base) {
            comparable++;
            same += stated.cfa == inferred->cfa ? 1 : 0;
        }
    }
};

} // namespace

TEST(inferred_rules_agree_with_the_cfi_of_the_c_library) {
    const Fd library = c_library();
    CodeFile file(library);
    CfiTable table(file, CfiTable::Section::eh_frame, plenty);
    const Section text = *ElfFile(library).section(".text");
    Comparison all;
    for (uint64_t at = text.address; at < text.address + text.size; at += 16) {
        if (const auto function = table.find(at)) {
            all.add(file, *function);
            at = (function->start + function->size - 1) & ~uint64_t{15};
        }
    }
    fmt::print("{} of {} rules agree, at a 16th of {} instructions; {} of {} functions decode\n",
               all.same, all.comparable, all.instructions, all.decoded, all.functions);
    assert_true(all.functions > 1000 && all.decoded * 1000 >= all.functions * 998);
    assert_true(all.comparable > all.instructions / 32);
    // The rest is padding that never runs, and calls that never return.
    assert_true(all.same * 100 >= all.comparable * 98);
}

TEST(invalid_or_unbounded_cfi_is_refused) {
    assert_true(kind_after({DW_CFA_def_cfa_offset, 16}) == Kind::stated);
    assert_true(kind_after({DW_CFA_undefined, reg::return_address}) == Kind::outermost);
    assert_true(kind_after({DW_CFA_undefined, 0xff, 0xff, 0xff, 0x3e}) == Kind::broken);
    assert_true(kind_after(std::vector<uint8_t>(1000, DW_CFA_remember_state)) == Kind::broken);
    assert_true(kind_after({DW_CFA_restore_state}) == Kind::broken);
    assert_true(kind_after({DW_CFA_advance_loc4, 1}) == Kind::broken);
    assert_true(kind_after({DW_CFA_val_expression, 3, 0}) == Kind::broken);
    assert_true(kind_after({DW_CFA_def_cfa_expression, 9, DW_OP_nop}) == Kind::broken);
}

TEST(expressions_say_why_they_have_no_value) {
    using State = Value::State;
    assert_int_equal(value_of({{DW_OP_bregx, reg::sp, 8}, {DW_OP_deref}}).number, 22);
    assert_int_equal(value_of({{DW_OP_lit9}, {DW_OP_lit2}, {DW_OP_minus}}).number, 7);
    assert_int_equal(value_of({{DW_OP_const1s, UINT64_MAX}, {DW_OP_lit0}, {DW_OP_lt}}).number, 1);
    assert_true(value_of({{DW_OP_bregx, reg::sp, 9}, {DW_OP_deref}}).state == State::outside_copy);
    assert_true(value_of({{DW_OP_breg3}}).state == State::lost_register);
    assert_true(value_of({{DW_OP_lit1}, {DW_OP_plus}}).state == State::garbage);
    assert_true(value_of({{DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_bra}}).state == State::garbage);
}

TEST(rules_stay_within_their_memory_and_stay_right) {
    const Fd library = c_library();
    const uint64_t start = qsort_in(library);
    constexpr size_t limit = size_t{128} << 10;
    CallFrameInfo small(library, limit);
    CallFrameInfo large(library, plenty);
    assert_int_equal(small.memory(), 0);
    for (uint64_t address = start; address < start + 40000; address += 8) {
        assert_true(small.rule(address, false) == large.rule(address, false));
        assert_true(small.memory() <= limit);
    }
    assert_true(large.memory() > limit);
}

TEST(a_file_without_section_headers_has_its_rules) {
    const Fd library = c_library();
    const uint64_t address = qsort_in(library);
    const std::array<char, 8> zeros{};
    assert_int_equal(pwrite(library.get(), zeros.data(), 8, offsetof(Elf64_Ehdr, e_shoff)), 8);
    assert_int_equal(pwrite(library.get(), zeros.data(), 4, offsetof(Elf64_Ehdr, e_shnum)), 4);
    assert_true(CallFrameInfo(library, plenty).rule(address, false).kind == Kind::stated);
}

TEST(a_file_that_shrinks_keeps_the_rules_that_were_read) {
    const Fd library = c_library();
    const uint64_t address = qsort_in(library);
    CallFrameInfo rules(library, plenty);
    assert_true(rules.rule(address, false).kind == Kind::stated);
    assert_int_equal(ftruncate(library.get(), 0), 0);
    assert_true(rules.rule(address, false).kind == Kind::stated);
    assert_false(rules.rule(address + 4096, true).is_return_site);
}
