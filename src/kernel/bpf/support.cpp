// SPDX-License-Identifier: MIT
#include "kernel/bpf/support.hpp"

#include "base/text.hpp"
#include "kernel/bpf/syscall.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/host/threads.hpp"
#include "kernel/perf/privileges.hpp"

#include <bpf/libbpf.h>

#include <array>

namespace perfattach {
namespace {

// Calls a helper that is as recent as any that our programs use.
constexpr auto basic_program = std::to_array<bpf_insn>({
    {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
    {.code = BPF_JMP | BPF_EXIT},
});

constexpr auto empty_program = std::to_array<bpf_insn>({
    {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
    {.code = BPF_JMP | BPF_EXIT},
});

constexpr auto atomic_program = std::to_array<bpf_insn>({
    {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
    {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8},
    {.code = BPF_STX | BPF_ATOMIC | BPF_DW, .dst_reg = BPF_REG_10, .off = -8, .imm = BPF_XCHG},
    {.code = BPF_JMP | BPF_EXIT},
});

// Returns 0 or an errno.
int try_loading(std::span<const bpf_insn> code) {
    const Fd program = load_raw_program(BPF_PROG_TYPE_PERF_EVENT, code, "perfattach_try");
    return program ? 0 : errno;
}

} // namespace

std::optional<Error> why_no_bpf(const Kernel &kernel, BpfNeeds needs) {
    if (sizeof(void *) != sizeof(uint64_t)) {
        return Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED, "it needs a 64-bit machine");
    }
    const int code = try_loading(basic_program);
    if (code == 0) {
        // The kernel-internal ENOTSUPP, which a JIT returns for an instruction that it lacks.
        constexpr int not_compiled = 524;
        if (needs == BpfNeeds::atomics && try_loading(atomic_program) == not_compiled) {
            return Error(EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
                         "it needs BPF's atomic operations, which arm64 has from Linux 5.18 on");
        }
        if (exists(kernel.sys("kernel/btf/vmlinux"))) {
            return std::nullopt;
        }
        return Error(ENOENT, PERFATTACH_REASON_OLD_KERNEL,
                     "the kernel has no BTF; use one built with CONFIG_DEBUG_INFO_BTF");
    }
    if (code == EPERM || code == EACCES || code == ENOSYS) {
        const bool filtered = Privileges(kernel).is_filtered();
        if (code != ENOSYS || filtered) {
            return Error(code,
                         code == ENOSYS ? PERFATTACH_REASON_SECCOMP : PERFATTACH_REASON_PERMISSION,
                         "loading BPF programs is not allowed; grant CAP_BPF and CAP_PERFMON{}",
                         filtered ? ", and allow bpf in the seccomp profile" : "");
        }
    }
    if (code == EINVAL || code == ENOSYS) {
        return Error(code, PERFATTACH_REASON_OLD_KERNEL, "it needs Linux 5.15 or later, with BPF");
    }
    return system_error(code, "load a BPF program");
}

bool has_raw_tracepoint(const char *name) {
    const Fd program =
        load_raw_program(BPF_PROG_TYPE_RAW_TRACEPOINT, empty_program, "perfattach_try");
    const Fd link(program ? raw_bpf(BPF_RAW_TRACEPOINT_OPEN,
                                    [&](bpf_attr &attr) {
                                        attr.raw_tracepoint.name = bpf_pointer(name);
                                        attr.raw_tracepoint.prog_fd = program.get();
                                    })
                          : -1);
    if (!link && errno != ENOENT) {
        throw system_error(errno, fmt::format("attach to the tracepoint {}", name));
    }
    return static_cast<bool>(link);
}

int checked(int result, std::string_view action) {
    // These codes are libbpf's own. Our objects are valid, so a resource must have run out.
    if (-result >= __LIBBPF_ERRNO__START) {
        std::array<char, 128> text{};
        libbpf_strerror(result, text.data(), text.size());
        throw Error(EIO, PERFATTACH_REASON_SYSTEM, "cannot {}: libbpf says {}; memory may be short",
                    action, quote(text.data()));
    }
    if (result < 0) {
        throw system_error(-result, action);
    }
    return result;
}

void load_skeleton(bpf_object_skeleton &skeleton, KernelBtf &types, std::string_view action) {
    // libbpf prints when it runs out of file descriptors, so check first that there are enough.
    constexpr int for_btf_and_probes = 4;
    spare_descriptors(skeleton.map_cnt + skeleton.prog_cnt + for_btf_and_probes, action);
    types.narrow_to(*bpf_object__btf(*skeleton.obj));
    const BlockedSignals blocked_signals; // a pending signal aborts the verifier
    const int result = bpf_object__load_skeleton(&skeleton);
    // libbpf returns ESRCH for any failure to read the kernel's BTF.
    if (result == -ESRCH) {
        throw Error(ESRCH, PERFATTACH_REASON_UNSUPPORTED,
                    "cannot {}: libbpf could not read the kernel's BTF; free some memory, or "
                    "install a libbpf that is new enough for this kernel",
                    action);
    }
    checked(result, action);
}

} // namespace perfattach
