// SPDX-License-Identifier: MIT
// Unwinds real programs at every instruction, and compares with their true stacks and with libdwfl.
#include "unit/unwind_tracee.hpp"

#include <algorithm>
#include <cstdlib>
#include <fmt/format.h>
#include <set>

#include "unit/harness.hpp"

using namespace perfattach;
using unit::Addresses;
using unit::Tracee;

namespace {

// What the kernel's walk by frame pointer would give.
Addresses kernel_chain(const Tracee &tracee, const Registers &registers) {
    Addresses chain{registers[reg::pc]};
    for (uint64_t at = registers[reg::fp]; chain.size() < 127 && tracee.word(at + 8) != 0;) {
        chain.push_back(without_signature(tracee.word(at + 8)));
        at = tracee.word(at);
    }
    return chain;
}

class Tour {
public:
    explicit Tour(const std::string &name) : tracee(FIXTURES "/unwind_" + name) {}

    void run(size_t most_steps = SIZE_MAX) {
        tracee.step([&](const Tracee::Stop &stop) {
            const auto stack = tracee.read(stop.registers[reg::sp], 32768);
            const auto chain = kernel_chain(tracee, stop.registers);
            whole += check(stop, {stop.registers, stack, chain}, true) ? 1 : 0;
            // Wherever the copy ends, what is found must still be true.
            const size_t size = std::min(stack.size(), steps * 8 % 512);
            check(stop, {stop.registers, {stack.data(), size}, chain}, false);
            if (asks_peer && steps % 16 == 0) {
                asked++;
                agreed += tracee.peer_stack(stop.tid) == stop.truth ? 1 : 0;
            }
            const std::string place = tracee.place(stop.truth[0]);
            files.insert(place.substr(0, place.find('+')));
            threads.insert(stop.tid);
            return ++steps < most_steps;
        });
        fmt::print("{} of {} stacks whole; libdwfl agrees on {} of {}\n", whole, steps, agreed,
                   asked);
        assert_int_equal(wrong, 0);
    }

    Tracee tracee;
    bool asks_peer = false;
    size_t steps = 0;
    size_t whole = 0;
    size_t wrong = 0;
    size_t asked = 0;
    size_t agreed = 0;
    std::set<std::string> files;
    std::set<pid_t> threads;

private:
    bool check(const Tracee::Stop &stop, const UserState &state, bool should_be_whole) {
        const perfattach_stack_end end = unwind(state, tracee, frames_);
        Addresses found;
        std::ranges::transform(frames_, std::back_inserter(found), &RawFrame::address);
        const bool is_whole = end == PERFATTACH_STACK_COMPLETE;
        const bool is_true = is_whole ? found == stop.truth
                                      : std::ranges::mismatch(found, stop.truth).in1 == found.end();
        wrong += is_true ? 0 : 1;
        if (is_true ? should_be_whole && !is_whole && reported_++ < 12 : wrong <= 12) {
            fmt::print("{} from {} bytes, end {}:{}\n    truth:{}\n", is_true ? "cut" : "WRONG",
                       state.stack.size(), static_cast<int>(end), text(found), text(stop.truth));
        }
        return is_whole;
    }

    std::string text(const Addresses &addresses) const {
        std::string places;
        for (const uint64_t address : addresses) {
            places += " " + tracee.place(address);
        }
        return places;
    }

    std::vector<RawFrame> frames_;
    size_t reported_ = 0;
};

// An emulator takes a millisecond for each step.
size_t affordable(size_t steps) {
    return getenv("PERFATTACH_TEST_GUEST") ? steps / 20 : steps;
}

void expect_whole_tour(const std::string &name, size_t most_cut = 0) {
    // Lazy binding is most of the steps, and the first test has been through it.
    setenv("LD_BIND_NOW", "1", 1);
    Tour tour(name);
    tour.tracee.skip_to_marker();
    tour.run();
    assert_int_equal(tour.threads.size(), 3);
    assert_in_range(tour.whole, tour.steps - most_cut, tour.steps);
}

} // namespace

TEST(every_instruction_of_a_program_has_its_true_stack) {
    Tour tour("tour");
    tour.asks_peer = true;
    tour.tracee.skip_to_marker();
    tour.run();
    assert_int_equal(tour.whole, tour.steps);
    assert_int_equal(tour.threads.size(), 3);
    assert_int_equal(tour.files.size(), 4); // the program, libc, the loader and the vDSO
    // It is lost in code without CFI, and on arm64 in all of lazy binding.
    assert_true(tour.agreed > tour.asked * (on_arm64 ? 1 : 3) / 4);
}

TEST(the_loader_has_whole_stacks_from_its_first_instruction) {
    Tour tour("tour");
    tour.run(affordable(20000));
    assert_int_equal(tour.whole, affordable(20000));
}

TEST(a_static_program_needs_no_index) {
    expect_whole_tour("tour_static");
}

TEST(debug_frame_serves_where_there_is_no_eh_frame) {
    expect_whole_tour("tour_debug_frame");
}

// Without CFI, only the frame pointer leads out of a frame that is realigned at run time.
TEST(code_without_cfi_is_followed_to_its_return) {
    expect_whole_tour("tour_no_cfi", 200);
}

TEST(frame_pointers_join_up_with_cfi) {
    expect_whole_tour("tour_frame_pointers", 200);
}
