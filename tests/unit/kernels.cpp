// SPDX-License-Identifier: MIT
// What the library concludes from a kernel's version and settings, and what its programs ask of
// one.
#include "kernel/perf/privileges.hpp"
#include "kernel/version.hpp"

#include "meter.h"
#include "profiler.h"

#include <fmt/ranges.h>
#include <gelf.h>
#include <meter_programs.skel.h>
#include <profiler_programs.skel.h>

#include "unit/scripted_machine.hpp"

#include <cstring>
#include <set>

namespace {

bool may_hang(const char *release, const char *build = "#1 SMP") {
    return perfattach::KernelVersion{release, build}.may_hang_on_user_reads();
}

// The features beyond instruction set v2 that an object's code uses.
std::string newer_instructions(const void *(*object)(size_t *)) {
    size_t size = 0;
    const char *bytes = static_cast<const char *>(object(&size));
    std::vector<char> image(bytes, bytes + size);
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf *)> elf(elf_memory(image.data(), size), elf_end);
    std::set<std::string> found;
    size_t instructions = 0;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf.get(), section));) {
        GElf_Shdr header{};
        gelf_getshdr(section, &header);
        for (size_t at = 0; (header.sh_flags & SHF_EXECINSTR) && at < header.sh_size;
             at += sizeof(bpf_insn)) {
            bpf_insn code{};
            std::memcpy(&code, &image[header.sh_offset + at], sizeof code);
            const int kind = BPF_CLASS(code.code);
            const int mode = BPF_MODE(code.code);
            constexpr int sign_extending = 0x80;
            instructions++;
            if (kind == BPF_JMP32) {
                found.insert("v3");
            } else if (kind == BPF_STX && mode == BPF_ATOMIC && code.imm != BPF_ADD) {
                found.insert("fetch");
            } else if ((kind == BPF_LDX && mode == sign_extending) ||
                       ((kind == BPF_ALU || kind == BPF_ALU64) && code.off != 0)) {
                found.insert("v4");
            }
        }
    }
    assert_true(instructions > 100);
    return fmt::format("{}", fmt::join(found, " "));
}

} // namespace

TEST(the_floor_is_linux_5_10) {
    for (const char *release :
         {"5.10.0-32-cloud-amd64", "5.14.0-427.el9.x86_64", "6.0.0", "10.1"}) {
        assert_true(perfattach::KernelVersion{release}.is_supported());
    }
    for (const char *release : {"5.9.16", "5.4.0-200-generic", "4.19.325", "4.4.0"}) {
        assert_false(perfattach::KernelVersion{release}.is_supported());
    }
}

TEST(the_user_copy_hang_is_screened_by_the_upstream_version) {
    for (const char *release :
         {"5.19.0-50-generic", "6.0.19", "6.1.35", "6.2.0-39-generic", "6.3.9"}) {
        assert_true(may_hang(release));
    }
    for (const char *release :
         {"5.15.0-130-generic", "5.18.19", "6.1.36", "6.1.141-155.amzn2023", "6.3.10",
          "6.4.0-150600.23-default", "6.12.0-55.el10_0.x86_64", "7.3.0"}) {
        assert_false(may_hang(release));
    }
    assert_true(may_hang("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
    assert_false(may_hang("6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)"));
    assert_true(
        may_hang("6.1.0-rpi1-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.21-1+rpt1 (2023-04-03)"));
    assert_false(
        may_hang("6.1.0-rpi8-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.73-1+rpt1 (2024-01-25)"));
}

TEST(a_vendors_old_version_number_does_not_pass_the_screen) {
    for (const char *release :
         {"5.14.0-284.11.1.el9_2.x86_64", "5.14.0-570.el9.aarch64", "5.14.21-150500.55.65-default",
          "5.15.0-200.131.27.el9uek.x86_64", "custom"}) {
        assert_true(may_hang(release));
    }
}

TEST(ubuntus_paranoid_level_is_explained) {
    const unit::Machine machine("0");
    machine.write("proc/sys/kernel/perf_event_paranoid", "4\n");
    // CAP_PERFMON, which is not enough there.
    machine.write("proc/thread-self/status", "CapEff:\t0000004000000000\n");
    assert_text(perfattach::Privileges(machine).why_refused(perfattach::dummy_attr(), {}),
                "kernel.perf_event_paranoid is 4 (Ubuntu's default: perf events are for "
                "administrators only), which forbids any use of perf events; set "
                "kernel.perf_event_paranoid=2 or grant CAP_SYS_ADMIN");
}

TEST(the_bpf_programs_keep_to_their_instruction_sets) {
    assert_text(newer_instructions(profiler_programs__elf_bytes), "");
    assert_text(newer_instructions(meter_programs__elf_bytes), "fetch v3");
}
