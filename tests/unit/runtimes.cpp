// SPDX-License-Identifier: MIT
// The readers of CPython and HotSpot, on what real ones cannot be made to show at will.
#include "runtimes/cpython/line_table.hpp"
#include "runtimes/cpython/merge.hpp"
#include "runtimes/cpython/record.hpp"
#include "scripted_vm.hpp"

#include "harness.hpp"

using namespace perfattach;
using namespace std::string_view_literals;
using unit::ScriptedVm;

namespace {

constexpr uint64_t ms = second / 1000;
constexpr std::string_view java_stack =
    "a.Shop.inlined:12 a.Shop.leaf:10 a.Shop.caller:12 call_stub:0 ";

// Frees the compiled method and its class, and puts others at their addresses.
void replace_leaf(ScriptedVm &vm, uint32_t full_collections) {
    vm.put(ScriptedVm::collections, 1 - full_collections, full_collections);
    vm.put_method(0, "next");
    vm.compile(2);
}

// The native frames are a, the interpreter and main, at these stack pointers. Gives the result.
std::string merged(const std::vector<uint64_t> &marks, perfattach_stack_end end) {
    std::vector<Frame> frames;
    for (const uint64_t sp : {100, 200, 300}) {
        frames.push_back({.kind = FrameKind::native, .address = sp, .sp = sp});
    }
    std::vector<InterpreterCall> calls;
    calls.reserve(marks.size());
    for (const uint64_t mark : marks) {
        const std::vector lines{SourceLine{fmt::format("py{}", mark)}};
        calls.push_back({{std::make_shared<KnownName>(FrameKind::interpreted, "", lines)}, mark});
    }
    const std::array code{NativeCode::other, NativeCode::python, NativeCode::other};
    std::string text = merge_python_frames(calls, code, frames, end) ? "" : "refused ";
    for (const Frame &frame : frames) {
        text += frame.name ? frame.name->lines[0].function.c_str() : std::to_string(frame.address);
        text += ' ';
    }
    return text;
}

} // namespace

TEST(a_java_stack_is_walked_to_its_native_caller) {
    const auto walked = ScriptedVm().walk(10 * ms, 20 * ms);
    assert_text(walked.frames, java_stack);
    assert_false(walked.end.has_value());
    assert_int_equal(walked.native_pc, ScriptedVm::native_caller);
}

TEST(java_code_that_is_read_late_is_named_if_nothing_was_collected) {
    assert_text(ScriptedVm().walk(10 * ms, 9000 * ms).frames, java_stack);
}

TEST(java_code_that_is_first_read_after_a_collection_is_named_only_for_later_samples) {
    constexpr uint64_t now = 21 * ms;
    for (const uint32_t full_collections : {0, 1}) {
        ScriptedVm vm;
        vm.walk(1 * ms, 2 * ms, false, ScriptedVm::stubs + 0x110);
        replace_leaf(vm, full_collections);
        const auto walked = vm.walk(20 * ms, now);
        assert_text(walked.frames, "");
        assert_true(walked.is_too_late);
        assert_true(vm.walk(20 * ms, now, true).frames.find("Shop.next") != std::string::npos);
        assert_true(vm.walk(now, now + ms).frames.find("Shop.next") != std::string::npos);
    }
}

TEST(java_code_that_was_seen_before_and_after_a_collection_is_named) {
    ScriptedVm vm;
    vm.walk(1 * ms, 2 * ms);
    vm.put(ScriptedVm::collections, uint32_t{1}, uint32_t{1});
    assert_text(vm.walk(20 * ms, 5000 * ms).frames, java_stack);
}

TEST(a_sample_between_old_and_new_java_code_gets_neither_name) {
    ScriptedVm vm;
    vm.walk(1 * ms, 2 * ms);
    replace_leaf(vm, 0);
    assert_text(vm.walk(10 * ms, 20 * ms).frames, "");
}

TEST(freed_java_code_that_keeps_its_header_is_not_named) {
    ScriptedVm vm;
    vm.walk(1 * ms, 2 * ms);
    vm.put(ScriptedVm::nmethod - 8, uint8_t{0});
    assert_text(vm.walk(10 * ms, 20 * ms).frames, "");
}

TEST(what_was_read_of_a_vm_just_before_its_exit_names_its_last_samples) {
    ScriptedVm vm;
    vm.walk(1 * ms, 2 * ms);
    vm.has_exited = true;
    assert_text(vm.walk(10 * ms, 20 * ms).frames, java_stack);
    assert_text(vm.walk(900 * ms, 910 * ms).frames, "");
}

TEST(an_interpreted_frame_that_is_outside_its_method_cuts_the_stack) {
    ScriptedVm vm;
    vm.put(ScriptedVm::stack + 0x80 + interpreted::bytecode, ScriptedVm::method(1) + 0x28);
    const auto walked = vm.walk(10 * ms, 20 * ms);
    assert_text(walked.frames, "a.Shop.inlined:12 a.Shop.leaf:10 ");
    assert_true(walked.end == PERFATTACH_STACK_CUT_BAD_FRAME);
}

TEST(python_frames_replace_the_native_frame_that_holds_their_mark) {
    assert_text(merged({250}, PERFATTACH_STACK_COMPLETE), "100 py250 300 ");
    assert_text(merged({250, 900}, PERFATTACH_STACK_CUT_BY_COPY), "100 py250 300 py900 ");
    assert_text(merged({250, 900}, PERFATTACH_STACK_CUT_OTHER_STACK), "100 py250 300 ");
}

TEST(python_frames_that_do_not_fit_the_native_stack_are_left_out) {
    assert_text(merged({150}, PERFATTACH_STACK_CUT_BY_COPY), "refused 100 200 300 ");
    assert_text(merged({250, 260}, PERFATTACH_STACK_CUT_BY_COPY), "refused 100 200 300 ");
    assert_text(merged({250, 900}, PERFATTACH_STACK_COMPLETE), "refused 100 200 300 ");
}

TEST(each_form_of_a_python_line_table_is_read) {
    // Short, +2 for two units, no location, +65 without columns, and -3 in the long form.
    constexpr auto table = "\x80\x00\xe1\x04\x05\xf8\xe8\x42\x02\xf0\x07\x00\x01\x01"sv;
    const std::array<uint32_t, 6> lines{7, 9, 9, 0, 74, 71};
    for (size_t unit = 0; unit < lines.size(); unit++) {
        assert_true(python_line_at(table, 7, unit) == lines[unit]);
    }
    assert_false(python_line_at(table, 7, lines.size()).has_value());
    assert_false(python_line_at(table.substr(0, 8), 7, 4).has_value());
}

TEST(python_text_of_any_width_becomes_printable_utf8) {
    assert_text(python_text("caf\xe9\n", {.width = 1}), "café?");
    assert_text(python_text("\xc3\xdc\xa9\xdc\x00\xd8"sv, {.width = 2}).substr(0, 3), "é?");
    assert_text(python_text("\x0d\xf4\x01\x00"sv, {.width = 4, .is_cut = 1}), "🐍…");
    assert_text(python_text("abc", {.width = 3}), "");
}
