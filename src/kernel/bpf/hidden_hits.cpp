// SPDX-License-Identifier: MIT
#include "kernel/bpf/hidden_hits.hpp"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace perfattach {
namespace {

// Counts this process's attaches of programs that may return 0. The array holds the number of the
// latest attach, indexed by tracepoint id modulo its size.
constinit std::atomic<uint64_t> attaches = 0;
constinit std::array<std::atomic<uint64_t>, 4096> latest_attach{};

// Returns an empty vector if this user may not read the instructions.
std::vector<bpf_insn> instructions_of(int program, uint32_t &id) {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    bpf_obj_get_info_by_fd(program, &info, &size);
    id = info.id;
    std::vector<bpf_insn> code(info.xlated_prog_len / sizeof(bpf_insn));
    info = {.xlated_prog_len = info.xlated_prog_len,
            .xlated_prog_insns = reinterpret_cast<uintptr_t>(code.data())};
    if (bpf_obj_get_info_by_fd(program, &info, &size) != 0 || info.xlated_prog_insns == 0) {
        code.clear();
    }
    return code;
}

// Returns false only if every exit directly follows "r0 = an odd constant".
bool may_return_zero(std::span<const bpf_insn> code) {
    constexpr uint8_t exit = BPF_JMP | BPF_EXIT;
    for (size_t at = 0; at < code.size(); at++) {
        const bpf_insn &insn = code[at];
        const uint8_t kind = BPF_CLASS(insn.code);
        if (insn.code == exit) {
            const bpf_insn before = at > 0 ? code[at - 1] : bpf_insn{};
            const bool sets_constant = before.code == (BPF_ALU64 | BPF_MOV | BPF_K) ||
                                       before.code == (BPF_ALU | BPF_MOV | BPF_K);
            // The results of all programs are combined with a bitwise "and".
            if (!sets_constant || before.dst_reg != BPF_REG_0 || (before.imm & 1) == 0) {
                return true;
            }
        } else if (insn.code == (BPF_JMP | BPF_CALL)) {
            if (insn.imm == BPF_FUNC_tail_call) {
                return true;
            }
        } else if (kind == BPF_JMP || kind == BPF_JMP32) {
            const size_t target =
                at + 1 + (insn.code == (BPF_JMP32 | BPF_JA) ? insn.imm : insn.off);
            if (target >= code.size() || code[target].code == exit) {
                return true;
            }
        }
    }
    return code.empty();
}

} // namespace

void HiddenHits::note_attached(const BpfProgram &program, uint64_t tracepoint_id) {
    uint32_t id = 0;
    const bool verdict = may_return_zero(instructions_of(program.fd().get(), id));
    may_return_zero_[id] = verdict;
    if (verdict) {
        latest_attach.at(tracepoint_id % latest_attach.size()) = ++attaches;
    }
}

bool HiddenHits::has_new_programs() const {
    return attaches.load(std::memory_order_relaxed) != seen_until_;
}

bool HiddenHits::has_new_program_on(uint64_t tracepoint_id) const {
    return latest_attach.at(tracepoint_id % latest_attach.size()) > seen_until_;
}

void HiddenHits::mark_seen() {
    seen_until_ = attaches;
}

bool HiddenHits::are_possible(const Kernel &kernel, const Fd &event) {
    // A perf_event_query_bpf, with room for the most programs that a tracepoint can have.
    struct {
        uint32_t room = 64;
        uint32_t count = 0;
        std::array<uint32_t, 64> ids;
    } query{};
    kernel.control(event.get(), PERF_EVENT_IOC_QUERY_BPF, reinterpret_cast<uintptr_t>(&query));
    const auto ids = std::span(query.ids).first(std::min(query.count, query.room));
    return std::ranges::any_of(ids, [&](uint32_t id) {
        if (!may_return_zero_.contains(id)) {
            const Fd program(bpf_prog_get_fd_by_id(id));
            uint32_t same = 0;
            may_return_zero_[id] = may_return_zero(instructions_of(program.get(), same));
        }
        return may_return_zero_[id];
    });
}

} // namespace perfattach
