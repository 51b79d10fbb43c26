// SPDX-License-Identifier: MIT
// Frame pointers in code without a file, and where the kernel's chain may be joined.
#include "unwind/unwinder.hpp"

#include "unit/harness.hpp"

using namespace perfattach;

namespace {

constexpr uint64_t code_start = 0x10000;
constexpr uint64_t stack_start = 0x700000;

// A thread in JIT code, whose stack is nothing but frame records.
struct Thread final : CodeMap {
    explicit Thread(size_t records) : chain{code_start} {
        for (uint64_t i = 1; i <= records; i++) {
            stack.push_back(i < records ? stack_start + (16 * i) : 0);
            stack.push_back(code_start + i);
            chain.push_back(code_start + i);
        }
        registers.set(reg::pc, code_start);
        registers.set(reg::sp, stack_start);
        registers.set(reg::fp, stack_start);
    }

    std::optional<Code> find(uint64_t address) override {
        return address - code_start < 0x10000 ? std::optional(Code{}) : std::nullopt;
    }

    void expect(size_t count, perfattach_stack_end end) {
        assert_int_equal(unwind({registers, std::as_bytes(std::span(stack)), chain}, *this, frames),
                         end);
        expect_frames(count);
    }

    void expect_frames(size_t count) const {
        assert_int_equal(frames.size(), count);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(frames[i].address, code_start + i);
            assert_int_equal(frames[i].is_return, i > 0);
        }
    }

    Registers registers;
    std::vector<uint64_t> stack;
    std::vector<uint64_t> chain;
    std::vector<RawFrame> frames;
};

} // namespace

TEST(a_null_frame_pointer_in_unknown_code_proves_nothing) {
    Thread(5).expect(6, PERFATTACH_STACK_FRAME_POINTERS);
}

TEST(a_stack_has_a_limit_of_frames) {
    Thread(2000).expect(max_user_frames, PERFATTACH_STACK_CUT_BY_DEPTH);
}

TEST(an_unsound_frame_pointer_ends_the_stack) {
    for (const uint64_t fp : {uint64_t{0}, stack_start + 4, stack_start - 16, UINT64_MAX - 7}) {
        Thread thread(5);
        thread.registers.set(reg::fp, fp);
        thread.expect(1, PERFATTACH_STACK_CUT_NO_RULE);
    }
    Thread circle(5);
    circle.stack[4] = stack_start;
    circle.expect(4, PERFATTACH_STACK_FRAME_POINTERS);
    Thread astray(5);
    astray.stack[5] = stack_start;
    astray.expect(3, PERFATTACH_STACK_FRAME_POINTERS);
}

TEST(the_chain_goes_on_where_the_copy_ends) {
    for (size_t words = 0; words < 10; words++) {
        Thread thread(5);
        thread.stack.resize(words);
        thread.expect(6, PERFATTACH_STACK_CUT_BY_COPY);
    }
}

TEST(a_chain_that_differs_from_the_copy_is_not_joined) {
    for (size_t entry = 0; entry <= 2; entry++) {
        Thread thread(5);
        thread.stack.resize(4);
        thread.chain[entry] += 100;
        thread.expect(3, PERFATTACH_STACK_CUT_BY_COPY);
    }
}

TEST(a_chain_alone_is_followed_while_it_stays_in_code) {
    Thread thread(5);
    const auto walk = [&](size_t limit) {
        return frame_pointer_stack(thread.chain, limit, thread, thread.frames);
    };
    assert_int_equal(walk(6), PERFATTACH_STACK_CUT_BY_DEPTH);
    assert_int_equal(walk(127), PERFATTACH_STACK_FRAME_POINTERS);
    thread.expect_frames(6);
    thread.chain[3] = stack_start;
    assert_int_equal(walk(6), PERFATTACH_STACK_FRAME_POINTERS);
    thread.expect_frames(3);
}
