// SPDX-License-Identifier: MIT
// The x86-64 register read, for machines with no PMU. The pages are scripted, and the real rdpmc
// instruction faults into a handler that emulates it. This says nothing of a kernel or a CPU.
#include "kernel/perf/user_read.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <vector>

extern "C" {
#include <cmocka.h>
}
#undef stop // sets have a member of this name

namespace perfattach {
namespace {

// No CPU has counters with these numbers, so rdpmc faults even where it is allowed.
constexpr uint32_t first_counter = 0x4000'1000;
constexpr uint64_t width_mask = (uint64_t{1} << 48) - 1;

struct Machine {
    std::vector<EventPage> mapped;
    std::array<perf_event_mmap_page *, 2> pages{};
    std::array<uint64_t, 2> registers{};
    int reads = 0;
    void (*after_read)() = nullptr;
    std::array<uint64_t, 4> words{};

    bool read() { return read_from_registers(mapped, words.data()); }
};

Machine *machine;

void emulate_rdpmc(int /*signal*/, siginfo_t * /*info*/, void *context) {
    greg_t *cpu = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (std::memcmp(reinterpret_cast<const void *>(cpu[REG_RIP]), "\x0f\x33", 2) != 0) {
        abort();
    }
    const uint32_t number = static_cast<uint32_t>(cpu[REG_RCX]) - first_counter;
    const uint64_t value = machine->registers.at(number) & width_mask;
    cpu[REG_RAX] = static_cast<greg_t>(value & UINT32_MAX);
    cpu[REG_RDX] = static_cast<greg_t>(value >> 32);
    cpu[REG_RIP] += 2;
    machine->reads++;
    if (machine->after_read) {
        machine->after_read();
    }
}

// As the kernel does it: the register starts below zero, and the offset makes up for that.
void program(size_t slot, uint64_t count, int64_t start) {
    perf_event_mmap_page &page = *machine->pages.at(slot);
    page.lock += 2;
    page.index = first_counter + slot + 1;
    page.offset = static_cast<int64_t>(count) - start;
    machine->registers.at(slot) = start;
}

// cmocka puts its own handler in place for each test.
Machine &emulated_machine() {
    struct sigaction action{};
    action.sa_sigaction = emulate_rdpmc;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, nullptr);
    machine = new Machine;
    for (perf_event_mmap_page *&page : machine->pages) {
        const Fd file(memfd_create("page", MFD_CLOEXEC));
        assert_int_equal(ftruncate(file.get(), sizeof *page), 0);
        page = static_cast<perf_event_mmap_page *>(
            mmap(nullptr, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
        page->cap_user_rdpmc = page->cap_user_time = 1;
        page->pmc_width = 48;
        machine->mapped.emplace_back(file);
    }
    program(0, 1000, -(int64_t{1} << 46));
    program(1, 2000, -5);
    return *machine;
}

int remove_machine(void ** /*state*/) {
    for (perf_event_mmap_page *page : machine->pages) {
        munmap(page, sizeof *page);
    }
    delete machine;
    return 0;
}

void values_are_sign_extended_and_added_to_their_offsets(void ** /*state*/) {
    Machine &emulated = emulated_machine();
    emulated.registers[0] += 0x1'2345'6789;
    emulated.registers[1] += 12; // past zero
    assert_true(emulated.read());
    assert_int_equal(emulated.reads, 2);
    assert_int_equal(emulated.words[2], 1000 + 0x1'2345'6789);
    assert_int_equal(emulated.words[3], 2012);
}

void times_advance_with_the_time_stamp_counter(void ** /*state*/) {
    Machine &emulated = emulated_machine();
    const auto nanoseconds = [] {
        return static_cast<uint64_t>(__uint128_t{__builtin_ia32_rdtsc()} * 800'000'000 >> 31);
    };
    perf_event_mmap_page &leader = *emulated.pages[0];
    leader.time_mult = 800'000'000;
    leader.time_shift = 31;
    leader.time_enabled = 9000;
    leader.time_running = 4000;
    const uint64_t updated = nanoseconds();
    leader.time_offset = -updated;
    usleep(1000);
    const uint64_t least = nanoseconds() - updated;
    assert_true(emulated.read());
    assert_in_range(emulated.words[0], 9000 + least, 9000 + nanoseconds() - updated);
    assert_int_equal(emulated.words[0] - emulated.words[1], 5000);
}

void a_read_that_the_kernel_interrupts_is_made_again(void ** /*state*/) {
    Machine &emulated = emulated_machine();
    emulated.after_read = [] {
        if (machine->reads == 2) {
            program(0, 5000, -77);
            program(1, 6000, -88);
        }
    };
    assert_true(emulated.read());
    assert_int_equal(emulated.words[2], 5000);
    assert_int_equal(emulated.words[3], 6000);
}

void no_register_is_read_unless_the_page_allows_it(void ** /*state*/) {
    Machine &emulated = emulated_machine();
    perf_event_mmap_page &leader = *emulated.pages[0];
    leader.cap_user_rdpmc = 0;
    assert_false(emulated.read());
    leader.cap_user_rdpmc = 1;
    leader.cap_user_time = 0;
    assert_false(emulated.read());
    leader.cap_user_time = 1;
    leader.index = 0;
    assert_false(emulated.read());
    assert_int_equal(emulated.reads, 0);
}

} // namespace
} // namespace perfattach

int main() {
    using namespace perfattach;
    const std::array<CMUnitTest, 4> tests{{
        cmocka_unit_test_teardown(values_are_sign_extended_and_added_to_their_offsets,
                                  remove_machine),
        cmocka_unit_test_teardown(times_advance_with_the_time_stamp_counter, remove_machine),
        cmocka_unit_test_teardown(a_read_that_the_kernel_interrupts_is_made_again, remove_machine),
        cmocka_unit_test_teardown(no_register_is_read_unless_the_page_allows_it, remove_machine),
    }};
    return _cmocka_run_group_tests("emulated_rdpmc", tests.data(), tests.size(), nullptr, nullptr);
}
