// SPDX-License-Identifier: MIT
// Each check performs the operation through the library, so that the report cannot disagree with
// it. Probes and programs are attached only to our own thread.
#include "base/fd.hpp"
#include "cli/commands.hpp"
#include "cli/common/bpf_object.hpp"
#include "cli/common/event_set.hpp"
#include "cli/common/json.hpp"
#include "cli/common/output.hpp"
#include "cli/common/text.hpp"
#include "cli/doctor/machine_facts.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <span>

namespace perfattach::cli {
namespace {

constexpr perf_set_opts own_thread{.scope = PERF_SET_SCOPE_THREAD};

// Opening is not enough: a counter can open and never run.
void count(const std::string &event, const perf_set_opts &options = own_thread) {
    EventSet set(event, options);
    set.start();
    // Under multiplexing, a counter may wait a few ticks to be scheduled.
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    while (set.read().front().state == PERF_SET_STATE_NOT_COUNTED) {
        if (std::chrono::steady_clock::now() > give_up) {
            throw LibraryFailure(set.explain(0));
        }
    }
}

// Probes by file offset, as the command may be stripped. The first loaded object is the command.
void count_uprobe() {
    dl_phdr_info command{};
    dl_iterate_phdr(
        [](dl_phdr_info *first, size_t, void *copy) {
            *static_cast<dl_phdr_info *>(copy) = *first;
            return 1;
        },
        &command);
    const uintptr_t address = reinterpret_cast<uintptr_t>(&count_uprobe) - command.dlpi_addr;
    uint64_t offset = 0;
    for (const auto &segment : std::span(command.dlpi_phdr, command.dlpi_phnum)) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            offset = address - segment.p_vaddr + segment.p_offset;
        }
    }
    count(fmt::format("uprobe:/proc/self/exe:{:#x}", offset));
}

void attach_program() {
    constexpr std::array<bpf_insn, 2> return_zero{
        {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}}};
    const Fd program(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "doctor", "Dual MIT/GPL",
                                   return_zero.data(), return_zero.size(), nullptr));
    if (!program) {
        perfattach_error error{.code = errno};
        error.reason =
            error.code == EPERM ? PERFATTACH_REASON_PERMISSION : PERFATTACH_REASON_SYSTEM;
        ("cannot load a BPF program: " + bpf_load_advice(error.code))
            .copy(error.message, sizeof error.message - 1);
        throw LibraryFailure(error);
    }
    EventSet set("cpu-clock", {.scope = PERF_SET_SCOPE_THREAD, .sample_hz = 1});
    set.attach(0, program.get());
    set.start();
}

struct Check {
    const char *name; // Scripts rely on these.
    const char *title;
    void (*attempt)();
};

constexpr std::array<Check, 9> checks{{
    {"count-self", "Count your own processes", [] { count("page-faults"); }},
    {"count-kernel", "Count in kernel mode", [] { count("page-faults:k"); }},
    {"count-system", "Count the whole system", [] { count("cpu-clock", {}); }},
    {"count-cgroup", "Count a cgroup",
     [] { count("cpu-clock", {.scope = PERF_SET_SCOPE_CGROUP, .cgroup = "/"}); }},
    {"hardware", "Use hardware counters", [] { count("cycles"); }},
    {"tracepoints", "Use tracepoints", [] { count("sched:sched_switch"); }},
    // A function that every kernel has, and that is not running.
    {"kprobes", "Use kprobes", [] { count("kprobe:kernel_halt"); }},
    {"uprobes", "Use uprobes", count_uprobe},
    {"bpf-attach", "Load and attach BPF programs", attach_program},
}};

std::string report(const Check &check, bool json) {
    bool ok = true;
    uint32_t reason = PERFATTACH_REASON_NONE;
    std::string message;
    try {
        check.attempt();
    } catch (const LibraryFailure &failure) {
        ok = false;
        reason = failure.reason();
        message = failure.what();
    }
    if (json) {
        return json_line({{"check", check.name},
                          {"ok", ok},
                          {"reason", perfattach_reason_name(reason)},
                          {"message", message}});
    }
    return fmt::format("  {:5}{}\n{}", ok ? "yes" : "NO", check.title,
                       ok ? "" : paragraph("         ", escaped(message)));
}

} // namespace

int run_doctor(const DoctorOptions &options) {
    Output output;
    if (!options.json) {
        output.write("This machine and user:\n" + machine_facts() + "\nWhat you can do here:\n");
    }
    for (const Check &check : checks) {
        output.write(report(check, options.json));
    }
    return 0;
}

} // namespace perfattach::cli
