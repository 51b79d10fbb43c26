// SPDX-License-Identifier: MIT
#include "kernel/bpf_support.hpp"

#include "kernel/files.hpp"
#include "kernel/privileges.hpp"
#include "kernel/threads.hpp"

#include <linux/bpf.h>
#include <sys/utsname.h>

#include <array>
#include <charconv>
#include <cstring>

namespace perfattach {
namespace {

using Version = std::array<unsigned, 3>;

Version parse_version(std::string_view text) {
    Version version{};
    const char *at = text.begin();
    for (unsigned &part : version) {
        at = std::from_chars(at, text.end(), part).ptr;
        if (at == text.end() || *at++ != '.') {
            break;
        }
    }
    return version;
}

// Returns 0 or an errno. The helper is as new as the newest that our programs use.
int try_loading_a_program() {
    const std::array<bpf_insn, 2> code = {{
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
        {.code = BPF_JMP | BPF_EXIT},
    }};
    bpf_attr attr;
    std::memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    attr.insn_cnt = code.size();
    attr.insns = reinterpret_cast<uintptr_t>(code.data());
    attr.license = reinterpret_cast<uintptr_t>("Dual MIT/GPL");
    const BlockedSignals or_the_verifier_gives_up;
    const Fd program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr)));
    return program ? 0 : errno;
}

} // namespace

std::optional<Error> obstacle_to_bpf(const Kernel &kernel) {
    const int code = try_loading_a_program();
    if (code == 0) {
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

bool hangs_on_user_reads(std::string_view release, std::string_view version) {
    // Debian's release is "6.1.0-18-amd64" whatever the patch level, which its version has.
    constexpr std::string_view debian = " Debian ";
    const size_t at = version.find(debian);
    const Version linux_version =
        parse_version(at == std::string_view::npos ? release : version.substr(at + debian.size()));
    const auto between = [&](Version first, Version fixed) {
        return linux_version >= first && linux_version < fixed;
    };
    return between({5, 19, 0}, {6, 1, 36}) || between({6, 2, 0}, {6, 3, 10});
}

bool hangs_on_user_reads() {
    utsname names{};
    return uname(&names) != 0 || hangs_on_user_reads(names.release, names.version);
}

} // namespace perfattach
