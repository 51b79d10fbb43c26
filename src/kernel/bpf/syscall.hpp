// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "kernel/host/threads.hpp"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <span>

// bpf() without libbpf, for calls that are often refused: libbpf would print a warning, and may
// raise the host's RLIMIT_MEMLOCK.
namespace perfattach {

inline uint64_t bpf_pointer(const void *to) {
    return reinterpret_cast<uintptr_t>(to);
}

// The kernel requires the bytes that a command does not use to be zero.
template <typename Fill>
int raw_bpf(bpf_cmd command, Fill fill) {
    bpf_attr attr;
    std::memset(&attr, 0, sizeof attr);
    fill(attr);
    return static_cast<int>(syscall(SYS_bpf, command, &attr, sizeof attr));
}

// Returns an empty Fd on failure, with errno set.
inline Fd load_raw_program(bpf_prog_type type, std::span<const bpf_insn> code,
                           std::string_view name) {
    const BlockedSignals blocked_signals; // a pending signal aborts the verifier
    return Fd(raw_bpf(BPF_PROG_LOAD, [&](bpf_attr &attr) {
        attr.prog_type = type;
        attr.insns = bpf_pointer(code.data());
        attr.insn_cnt = code.size();
        attr.license = bpf_pointer("Dual MIT/GPL");
        name.copy(attr.prog_name, sizeof attr.prog_name - 1);
    }));
}

} // namespace perfattach
