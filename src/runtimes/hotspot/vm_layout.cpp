// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/vm_layout.hpp"

#include "binary/exports.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perfattach {
namespace {

constexpr uint64_t oldest_hotspot = 17;
constexpr uint64_t newest_hotspot = 25;

struct WantedEntry {
    std::string_view type;
    std::string_view field; // "" for the type's size
    uint64_t VmLayout::*to;
    uint8_t first = oldest_hotspot;
    uint8_t last = newest_hotspot;
};

using L = VmLayout;
constexpr auto wanted_entries = std::to_array<WantedEntry>({
    {"Abstract_VM_Version", "_vm_major_version", &L::version_address},
    {"CodeCache", "_heaps", &L::code_heaps_address},
    {"CodeCache", "_low_bound", &L::code_start_address},
    {"CodeCache", "_high_bound", &L::code_end_address},
    {"StubRoutines", "_call_stub_return_address", &L::call_stub_return_address},
    {"AbstractInterpreter", "_code", &L::interpreter_address},
    {"Universe", "_collectedHeap", &L::java_heap_address},
    {"CollectedHeap", "_total_collections", &L::collections},
    {"PerfMemory", "_start", &L::perf_data_address},
    {"JVMFlag", "flags", &L::flags_address},
    {"JVMFlag", "numFlags", &L::flag_count_address},
    {"JVMFlag", "", &L::flag_size},
    {"JVMFlag", "_name", &L::flag_name},
    {"JVMFlag", "_addr", &L::flag_value},
    {"GrowableArrayBase", "_len", &L::array_length},
    {"GrowableArray<int>", "_data", &L::array_data},
    {"CodeHeap", "_memory", &L::heap_memory},
    {"CodeHeap", "_segmap", &L::heap_segment_map},
    {"CodeHeap", "_log2_segment_size", &L::heap_segment_shift},
    {"VirtualSpace", "_low_boundary", &L::space_start},
    {"VirtualSpace", "_high_boundary", &L::space_end},
    {"HeapBlock::Header", "_used", &L::block_is_used},
    {"HeapBlock", "", &L::block_size},
    {"nmethod", "", &L::nmethod_size},
    {"CodeBlob", "_name", &L::blob_name},
    {"CodeBlob", "_size", &L::blob_size},
    {"CodeBlob", "_frame_size", &L::frame_size},
    {"CodeBlob", "_code_begin", &L::code_start, 17, 22},
    {"CodeBlob", "_code_offset", &L::code_start, 23},
    {"CodeBlob", "_data_offset", &L::code_end},
    {"CompiledMethod", "_method", &L::method, 17, 22},
    {"nmethod", "_method", &L::method, 23},
    {"nmethod", "_compile_id", &L::compile_id},
    {"nmethod", "_verified_entry_point", &L::verified_entry, 17, 22},
    {"nmethod", "_verified_entry_offset", &L::verified_entry, 23},
    {"nmethod", "_osr_entry_point", &L::osr_entry},
    {"CompiledMethod", "_deopt_handler_begin", &L::deopt_handler, 17, 22},
    {"nmethod", "_deopt_handler_offset", &L::deopt_handler, 23},
    {"CompiledMethod", "_deopt_mh_handler_begin", &L::deopt_handler_of_handles, 17, 22},
    {"nmethod", "_deopt_mh_handler_offset", &L::deopt_handler_of_handles, 23},
    {"nmethod", "_stub_offset", &L::stubs},
    {"nmethod", "_orig_pc_offset", &L::original_pc},
    {"nmethod", "_immutable_data", &L::immutable_data, 23},
    {"CodeBlob", "_mutable_data", &L::mutable_data, 25},
    {"nmethod", "_metadata_offset", &L::metadata, 17, 24},
    {"CodeBlob", "_relocation_size", &L::metadata, 25},
    {"nmethod", "_scopes_pcs_offset", &L::pc_descs},
    {"nmethod", "_dependencies_offset", &L::pc_descs_end, 17, 22},
    {"nmethod", "_scopes_data_offset", &L::pc_descs_end, 23},
    {"CompiledMethod", "_scopes_data_begin", &L::scopes, 17, 22},
    {"Method", "_constMethod", &L::const_method},
    {"ConstMethod", "", &L::const_method_size},
    {"ConstMethod", "_constMethod_size", &L::whole_words},
    {"ConstMethod", "_flags", &L::method_flags, 17, 20},
    {"ConstMethod", "_flags._flags", &L::method_flags, 21},
    {"ConstMethod", "_code_size", &L::bytecode_size},
    {"ConstMethod", "_name_index", &L::name_index},
    {"ConstMethod", "_constants", &L::constants},
    {"ConstantPool", "", &L::pool_size},
    {"ConstantPool", "_length", &L::pool_length},
    {"ConstantPool", "_pool_holder", &L::pool_holder},
    {"ConstantPool", "_source_file_name_index", &L::source_file_index},
    {"Klass", "_name", &L::class_name},
    {"Symbol", "_length", &L::symbol_length},
    {"Symbol", "_body[0]", &L::symbol_text},
});

using FoundValues = std::array<std::optional<uint64_t>, wanted_entries.size()>;

// Returns false if the table cannot be read.
bool search_vm_table(const VmTables::Table &table, uint64_t bias, RemoteMemory &memory,
                     FoundValues &found) {
    constexpr uint64_t most_entries = 4096;
    constexpr uint64_t longest_name = 64;
    // The VM gives an offset of its own for each part of an entry that this table has.
    const auto offset = [&](uint64_t variable) {
        return variable != 0 ? memory.get(variable + bias) : UINT64_MAX;
    };
    const VmTables::Table at{offset(table.entries),   offset(table.stride),
                             offset(table.type_name), offset(table.field_name),
                             offset(table.value),     offset(table.address)};
    uint64_t type_address = 0;
    std::string type;
    for (uint64_t i = 0; i < most_entries; i++) {
        const VmObject entry(memory, at.entries + (i * at.stride), at.stride);
        if (entry.get(at.type_name) == 0) {
            return i != 0;
        }
        if (std::exchange(type_address, entry.get(at.type_name)) != entry.get(at.type_name)) {
            type = VmObject(memory, type_address, longest_name).text();
        }
        if (std::ranges::count(wanted_entries, type, &WantedEntry::type) == 0) {
            continue;
        }
        const VmObject field(memory, entry.get(at.field_name), longest_name);
        for (size_t each = 0; each < wanted_entries.size(); each++) {
            if (wanted_entries[each].type == type && wanted_entries[each].field == field.text()) {
                // A static field has an address, and any other an offset.
                found[each] = entry.get(at.address) | entry.get(at.value);
            }
        }
    }
    return true;
}

} // namespace

VmTables::VmTables(const ElfFile &file) {
    const auto find = [&](std::string_view table, std::string_view part) {
        const std::string name = fmt::format("gHotSpotVM{}{}", table, part);
        return find_export(file, name.c_str()).value_or(Elf64_Sym()).st_value;
    };
    const auto table = [&](std::string_view name, std::string_view value) {
        return Table{find(name, "s"),
                     find(name, "EntryArrayStride"),
                     find(name, "EntryTypeNameOffset"),
                     find(name, "EntryFieldNameOffset"),
                     find(name, value),
                     find(name, "EntryAddressOffset")};
    };
    fields = table("Struct", "EntryOffsetOffset");
    types = table("Type", "EntrySizeOffset");
}

std::variant<VmLayout, VmLayout::Fault> VmLayout::read(const VmTables &tables, uint64_t bias,
                                                       RemoteMemory &memory) {
    if (tables.fields.entries == 0 || tables.types.entries == 0) {
        return Fault::unknown_version;
    }
    FoundValues found;
    if (!search_vm_table(tables.fields, bias, memory, found) ||
        !search_vm_table(tables.types, bias, memory, found)) {
        return Fault::unreadable;
    }
    VmLayout layout{};
    layout.version = memory.get<uint32_t>(found.front().value_or(0));
    if (layout.version < oldest_hotspot || layout.version > newest_hotspot) {
        return Fault::unknown_version;
    }
    for (size_t i = 0; i < found.size(); i++) {
        const WantedEntry &wanted = wanted_entries[i];
        const std::optional<uint64_t> &value = found[i];
        if (wanted.first <= layout.version && layout.version <= wanted.last) {
            if (!value) {
                return Fault::unknown_version;
            }
            layout.*wanted.to = *value;
        }
    }
    return layout;
}

} // namespace perfattach
