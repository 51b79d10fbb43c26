// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/scopes.hpp"

#include "runtimes/hotspot/compressed_stream.hpp"
#include "runtimes/remote_code.hpp"
#include "unwind/inferred_rule.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// The index of a scope that is at no particular line.
constexpr uint32_t no_index = UINT32_MAX;

// A load of the polling page: ldr wzr, [xN]; or test %eax, (%rN)
bool is_poll(const uint8_t *code) {
    uint32_t word = 0;
    std::memcpy(&word, code + (!on_arm64 && code[0] == 0x41 ? 1 : 0), sizeof word);
    return on_arm64 ? (word & 0xfffffc1f) == 0xb940001f : (word & 0xb8ff) == 0x85;
}

} // namespace

Scopes::Scopes(VmReading &vm, JavaMethods &methods, const CodeBlob &blob)
    : vm_(vm), methods_(methods), blob_(blob) {
    constexpr uint64_t most_descs = 1 << 15;
    const uint64_t count = (blob.pc_descs_end - blob.pc_descs) / sizeof(PcDesc);
    descs_.resize(count <= most_descs ? count : 0);
    if (!vm.memory.read(blob.pc_descs, descs_.data(), descs_.size() * sizeof(PcDesc))) {
        descs_.clear();
    }
    // The table has a sentinel at each end.
    std::erase_if(descs_, [](const PcDesc &desc) { return desc.scope == 0; });
}

std::vector<Scopes::PcDesc>::const_iterator Scopes::first_from(uint64_t address) const {
    return std::ranges::find_if(descs_, [&](const PcDesc &desc) {
        return desc.offset >= static_cast<int64_t>(address - blob_.code_start);
    });
}

// A scope starts with its caller's offset, its method's number, and its index plus one.
std::vector<Scopes::Scope> Scopes::scopes_at(const PcDesc &desc) {
    constexpr size_t deepest = 256;
    std::vector<Scope> scopes;
    for (uint32_t offset = desc.scope; offset != 0;) {
        std::array<uint8_t, 16> bytes{};
        const size_t size = vm_.memory.read_some(blob_.scopes + offset, bytes);
        CompressedStream stream({bytes.data(), size}, vm_.layout.version);
        const uint32_t caller = stream.number();
        const uint64_t method = stream.number();
        const uint32_t index = std::max(stream.number(), 1U) - 1;
        // A caller's scope is written before its callees'.
        if (stream.overran() || method == 0 || caller >= offset || scopes.size() == deepest) {
            return {};
        }
        scopes.push_back({vm_.memory.get(blob_.metadata + (8 * (method - 1))), index});
        offset = caller;
    }
    std::ranges::reverse(scopes);
    return !scopes.empty() && scopes.front().method == blob_.method ? scopes : std::vector<Scope>();
}

SharedName Scopes::name_of(std::span<const Scope> scopes) {
    std::vector<SourceLine> lines;
    lines.reserve(scopes.size());
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
        const JavaMethod *method = methods_.find(vm_, scope->method);
        if (!method || (scope->index > method->bytecode_size && scope->index != no_index)) {
            return nullptr;
        }
        lines.push_back(scope->index != no_index ? method->line_at(scope->index)
                                                 : method->function);
    }
    return lines.empty()
               ? nullptr
               : std::make_shared<KnownName>(FrameKind::jit, hotspot_runtime, std::move(lines));
}

SharedName Scopes::at_call(uint64_t address) {
    const auto desc = first_from(address);
    return desc != descs_.end() && blob_.code_start + desc->offset == address
               ? name_of(scopes_at(*desc))
               : nullptr;
}

// Whether the description is that of a poll, and the address is in the loop that it belongs to.
bool Scopes::is_in_loop_of(const PcDesc &desc, uint64_t address) {
    constexpr int longest_loop = 1024;
    RemoteCode code(vm_.memory, blob_.code_start, blob_.stubs);
    const uint64_t poll = blob_.code_start + desc.offset;
    const uint8_t *bytes = code.code_at(poll);
    uint64_t at = poll;
    for (int i = 0; bytes && (i != 0 || is_poll(bytes)) && i < longest_loop; i++) {
        const Instruction next = instruction_at(code, at);
        const bool jumps =
            next.flow == Instruction::Flow::branch || next.flow == Instruction::Flow::jump;
        const uint64_t target = at + next.distance;
        if (jumps && blob_.code_start <= target && target <= poll) {
            return target <= address && address <= at;
        }
        bytes = next.length != 0 ? bytes : nullptr;
        at += next.length;
    }
    return false;
}

// Code between two descriptions may belong to any method that is inlined there. Only those that
// both have are certain, and no line is, unless the code is in a loop with one of them.
SharedName Scopes::near(uint64_t address) {
    const auto next = first_from(address + 1);
    const bool has_next = next != descs_.end();
    std::vector<Scope> scopes = has_next ? scopes_at(*next) : std::vector<Scope>();
    if (!vm_.settings.describes_all_code && !(has_next && is_in_loop_of(*next, address))) {
        const std::vector<Scope> before =
            next != descs_.begin() ? scopes_at(next[-1]) : std::vector<Scope>();
        size_t common = 1;
        while (common < std::min(scopes.size(), before.size()) &&
               scopes[common].method == before[common].method &&
               scopes[common - 1].index == before[common - 1].index) {
            common++;
        }
        scopes.resize(std::min(common, scopes.size()));
        if (!before.empty() && is_in_loop_of(next[-1], address)) {
            scopes = before;
        } else if (!scopes.empty()) {
            scopes.back().index = no_index;
        }
    }
    const SharedName name = name_of(scopes);
    return name ? name : name_of(std::array{Scope{blob_.method, no_index}});
}

} // namespace perfattach
