// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/methods.hpp"

#include "base/text.hpp"
#include "runtimes/hotspot/compressed_stream.hpp"

#include <algorithm>

namespace perfattach {
namespace {

bool may_be_vm_pointer(uint64_t address) {
    return address % 8 == 0 && address - 0x10000 < uint64_t{1} << 52;
}

// Returns "" if it cannot be read. A name that is too long ends with an ellipsis.
std::string read_vm_symbol(const VmLayout &layout, RemoteMemory &memory, uint64_t address) {
    constexpr size_t longest = 2048;
    const size_t length = memory.get<uint16_t>(address + layout.symbol_length);
    std::string text(std::min(length, longest), '\0');
    // In the VM's variant of UTF-8, no name has a NUL.
    const bool is_valid = may_be_vm_pointer(address) &&
                          memory.read(address + layout.symbol_text, text.data(), text.size()) &&
                          text.find('\0') == std::string::npos;
    return !is_valid ? "" : length > longest ? text + "…" : text;
}

// As Class.getName() has it. The VM appends a plus and an address to the name of a hidden class.
std::string external_class_name(std::string name) {
    std::ranges::replace(name, '/', '.');
    if (const size_t plus = name.rfind("+0x"); plus != std::string::npos) {
        name[plus] = '/';
    }
    return name;
}

// A byte has the changes of the index and the line, in 5 and 3 bits, or announces larger ones.
std::vector<std::pair<uint16_t, uint16_t>> decode_java_lines(CompressedStream stream) {
    std::vector<std::pair<uint16_t, uint16_t>> lines;
    uint32_t index = 0;
    uint32_t line = 0;
    for (uint8_t next = stream.byte(); next != 0; next = stream.byte()) {
        index += next == 0xff ? stream.signed_number() : next >> 3;
        line += next == 0xff ? stream.signed_number() : next & 7;
        lines.emplace_back(index, line);
    }
    lines.resize(stream.overran() ? 0 : lines.size());
    std::ranges::stable_sort(lines, {}, &std::pair<uint16_t, uint16_t>::first);
    return lines;
}

size_t memory_of(const JavaMethod &method) {
    constexpr size_t overhead = 384;
    return overhead + method.function.function.size() + method.function.source_file.size() +
           (method.lines.capacity() * sizeof(method.lines[0]));
}

} // namespace

SourceLine JavaMethod::line_at(uint64_t index) const {
    const auto first = &std::pair<uint16_t, uint16_t>::first;
    // Of several entries for one index, the VM takes the first there, and the last after it.
    const auto next = std::ranges::lower_bound(lines, index, {}, first);
    SourceLine line = function;
    if (next != lines.end() && next->first == index) {
        line.number = next->second;
    } else if (next != lines.begin()) {
        line.number = next[-1].second;
    }
    return line;
}

bool JavaMethod::has_same_source(const JavaMethod &other) const {
    return function.function.view() == other.function.function.view() &&
           function.source_file.view() == other.function.source_file.view() &&
           bytecode == other.bytecode && bytecode_size == other.bytecode_size &&
           lines == other.lines;
}

std::optional<JavaMethod> read_java_method(const VmLayout &layout, RemoteMemory &memory,
                                           uint64_t address) {
    const uint64_t body_address =
        may_be_vm_pointer(address) ? memory.get(address + layout.const_method) : 0;
    if (!may_be_vm_pointer(body_address)) {
        return std::nullopt;
    }
    const VmObject body(memory, body_address, layout.const_method_size);
    const uint64_t pool_address = body.get(layout.constants);
    const VmObject pool(memory, pool_address, layout.pool_size);
    const auto constant = [&](uint16_t index) {
        return index != 0 && index < pool.get<uint32_t>(layout.pool_length)
                   ? read_vm_symbol(layout, memory,
                                    memory.get(pool_address + layout.pool_size + (8ULL * index)))
                   : "";
    };
    const std::string name = constant(body.get<uint16_t>(layout.name_index));
    const std::string holder = read_vm_symbol(
        layout, memory, memory.get(pool.get(layout.pool_holder) + layout.class_name));
    JavaMethod method{.bytecode = body_address + layout.const_method_size,
                      .bytecode_size = body.get<uint16_t>(layout.bytecode_size)};
    const uint64_t used = layout.const_method_size + method.bytecode_size;
    const uint64_t whole = uint64_t{body.get<uint32_t>(layout.whole_words)} * 8;
    if (name.empty() || holder.empty() || whole < used) {
        return std::nullopt;
    }
    method.function = {printable(external_class_name(holder) + "." + name),
                       printable(constant(pool.get<uint16_t>(layout.source_file_index)))};
    constexpr uint8_t has_line_table = 1;
    constexpr uint64_t largest_table = 64 << 10;
    if ((body.get<uint8_t>(layout.method_flags) & has_line_table) != 0) {
        std::vector<uint8_t> table(std::min(whole - used, largest_table));
        table.resize(memory.read_some(body_address + used, table));
        method.lines = decode_java_lines({table, layout.version});
        method.function.start_number = method.line_at(0).number;
    }
    return method;
}

const JavaMethod *JavaMethods::find(VmReading &vm, uint64_t address) {
    auto known = known_.find(address);
    // A class cannot be unloaded by a collection that began before it was seen to run. Methods that
    // an agent has redefined are freed without one, so they are read again now and then.
    const auto is_current = [&](const Known &each) {
        return each.read_at >= vm.sampled_at ||
               (each.running_at >= vm.collections.last_at && vm.sampled_at - each.read_at < second);
    };
    if (known == known_.end() || !is_current(known->second)) {
        const uint64_t read_at = vm.now;
        auto method = memory_ < vm.method_room ? read_java_method(vm.layout, vm.memory, address)
                                               : std::nullopt;
        if (!method) {
            return known != known_.end() && vm.has_exited_since(std::max(known->second.read_at,
                                                                         known->second.used_at))
                       ? &known->second.method
                       : nullptr;
        }
        vm.catch_up();
        if (known == known_.end()) {
            memory_ += memory_of(*method);
            known =
                known_.emplace(address, Known{std::move(*method), vm.collections.last_at}).first;
        } else if (!known->second.method.has_same_source(*method)) {
            memory_ += memory_of(*method) - memory_of(known->second.method);
            known->second = {std::move(*method), vm.collections.last_at};
        }
        known->second.read_at = read_at;
        known->second.running_at = vm.sampled_at;
    }
    known->second.used_at = vm.sampled_at;
    return vm.admits(known->second.known_from) ? &known->second.method : nullptr;
}

void JavaMethods::forget() {
    known_ = {};
    memory_ = 0;
}

} // namespace perfattach
