// SPDX-License-Identifier: MIT
// A small HotSpot VM in a byte array, with one thread's stack: `leaf` is compiled and has `inlined`
// in it, `caller` is interpreted, and the call stub has called that.
#pragma once

#include "runtimes/hotspot/java_walker.hpp"

namespace unit {

class ScriptedVm final : public perfattach::RemoteMemory {
public:
    static constexpr uint64_t base = 0x100000;
    static constexpr uint64_t collections = base + 0x40;
    static constexpr uint64_t code = base + 0x1000;
    static constexpr uint64_t interpreter = code + 0x10;
    static constexpr uint64_t stubs = code + 0x210;
    static constexpr uint64_t nmethod = code + 0x410;
    static constexpr uint64_t return_address = nmethod + 0x120;
    static constexpr uint64_t stack = base + 0x1800;
    static constexpr uint64_t native_caller = 0x7000;

    // A layout as that of 21, with small numbers.
    static constexpr perfattach::VmLayout layout() {
        perfattach::VmLayout at{.version = 21};
        at.code_heaps_address = base;
        at.code_start_address = base + 8;
        at.code_end_address = base + 16;
        at.call_stub_return_address = base + 24;
        at.array_data = at.space_end = at.block_is_used = at.blob_size = at.const_method = 8;
        at.heap_segment_map = at.block_size = at.code_start = at.pool_size = 16;
        at.heap_segment_shift = 24;
        at.frame_size = 12;
        uint64_t next = 16;
        for (uint64_t *field :
             {&at.code_end, &at.method, &at.compile_id, &at.verified_entry, &at.osr_entry,
              &at.stubs, &at.deopt_handler, &at.deopt_handler_of_handles, &at.original_pc,
              &at.metadata, &at.pc_descs, &at.pc_descs_end, &at.scopes, &at.nmethod_size}) {
            *field = next += 8;
        }
        at.whole_words = at.pool_length = 8;
        at.method_flags = at.source_file_index = 12;
        at.bytecode_size = 14;
        at.name_index = 16;
        at.const_method_size = 24;
        at.symbol_text = 2;
        return at;
    }

    ScriptedVm() {
        put(base, base + 0x60, code, code + 0x800, stubs + 0x110);
        put(base + 0x60, uint64_t{1}, base + 0x70, base + 0x80);
        put(base + 0x80, code, code + 0x800, base + 0xc0, uint64_t{8});
        put_text(base + 0xc0, {"\0\1\0\1\0\1\2\xff", 8});
        put_blob(interpreter, base + 0x100, "Interpreter", 0);
        put_blob(stubs, base + 0x120, "StubRoutines", 0);
        put_blob(nmethod, base + 0x140, "nmethod", 4);
        put_method(0, "leaf");
        put_method(1, "inlined");
        put_method(2, "caller");
        compile(1);

        const uint64_t fp = stack + 0x80;
        put(stack + 16, fp, interpreter + 0x110);
        put(fp + perfattach::interpreted::bytecode, method(2) + 0x28 + 5);
        put(fp + perfattach::interpreted::method, method(2), stack + 32, fp + 16, fp + 0x40,
            stubs + 0x110);
        put(fp + 0x40, uint64_t{0}, native_caller);
    }

    static constexpr uint64_t method(uint64_t index) { return base + 0x200 + (0x100 * index); }

    // It is in the class a/Shop, and has 8 bytes of code: 4 on line 10, and 4 on line 12.
    void put_method(uint64_t index, std::string_view name) {
        const uint64_t at = method(index);
        put(at + 8, at + 0x10, at + 0x40, uint32_t{6}, uint16_t{1}, uint16_t{8}, uint16_t{1});
        put_text(at + 0x30, {"\xff\1\x15\x22\0", 5});
        put(at + 0x40, at + 0x70, uint32_t{3}, uint32_t{2}, uint64_t{0}, at + 0x80, at + 0xa0);
        put(at + 0x70, at + 0xc0);
        for (const auto &[offset, text] :
             {std::pair{0x80, name}, {0xa0, "Shop.java"}, {0xc0, "a/Shop"}}) {
            put(at + offset, static_cast<uint16_t>(text.size()));
            put_text(at + offset + 2, text);
        }
    }

    void compile(uint32_t id) {
        constexpr perfattach::VmLayout at = layout();
        put(nmethod + at.method, method(0), uint64_t{id}, nmethod + 0x100, uint64_t{0},
            uint64_t{0x1f0});
        put(nmethod + at.metadata, uint64_t{0x200}, uint64_t{0x210}, uint64_t{0x220},
            nmethod + 0x220);
        put(nmethod + 0x200, method(0), method(1), uint32_t{0x20}, uint32_t{4});
        put_text(nmethod + 0x221, "\1\2\2\2\3\6");
    }

    template <typename... Values>
    void put(uint64_t address, Values... values) {
        ((std::memcpy(&bytes.at(address - base), &values, sizeof values), address += sizeof values),
         ...);
    }

    size_t read_some(uint64_t address, std::span<uint8_t> out) override {
        if (has_exited || address - base >= bytes.size()) {
            return 0;
        }
        const size_t size = std::min<size_t>(out.size(), bytes.size() - (address - base));
        std::copy_n(&bytes[address - base], size, out.begin());
        return size;
    }

    struct Walked {
        std::string frames; // leaf first, such as "a.Shop.leaf:10 call_stub:0 "
        std::optional<perfattach_stack_end> end;
        uint64_t native_pc;
        bool is_too_late;
    };

    Walked walk(uint64_t sampled_at, uint64_t now, bool is_waiting = false,
                uint64_t pc = return_address, bool is_return = true) {
        using namespace perfattach;
        const VmLayout at = layout();
        const VmSettings settings{collections + 4, collections};
        VmReading reading{at,
                          settings,
                          *this,
                          collections_,
                          sampled_at,
                          [=] { return now; },
                          [=] { return is_waiting; }};
        reading.catch_up();
        JavaWalker walker(reading, code_, methods_,
                          [](uint64_t address) { return address == native_caller; });
        Registers registers;
        registers.set(reg::fp, get(stack - 8));
        std::vector<RawFrame> frames{{pc, is_return, stack}};
        const StackCopy copy({stack, std::as_bytes(std::span(bytes).subspan(stack - base))});
        Walked walked{.end = walker.walk(registers, copy, frames)};
        for (const RawFrame &frame : frames) {
            for (size_t i = 0; frame.name && i < frame.name->lines.size(); i++) {
                const SourceLine &line = frame.name->lines[i];
                walked.frames += fmt::format("{}:{} ", line.function.view(), line.number);
            }
        }
        walked.native_pc = registers[reg::pc];
        walked.is_too_late = reading.is_too_late;
        return walked;
    }

    std::array<uint8_t, 0x1a00> bytes{};
    bool has_exited = false;

private:
    void put_text(uint64_t address, std::string_view text) {
        std::ranges::copy(text, &bytes.at(address - base));
    }

    void put_blob(uint64_t at, uint64_t name_at, std::string_view name, uint32_t frame_words) {
        put_text(name_at, name);
        put(at - 8, uint64_t{1}, name_at, uint32_t{0x2f0}, frame_words, at + 0x100,
            uint32_t{0x1f0});
    }

    perfattach::Collections collections_;
    perfattach::CodeCache code_;
    perfattach::JavaMethods methods_;
};

} // namespace unit
