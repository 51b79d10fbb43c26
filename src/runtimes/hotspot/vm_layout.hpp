// SPDX-License-Identifier: MIT
#pragma once

#include "binary/elf_file.hpp"
#include "runtimes/remote_memory.hpp"

#include <variant>

namespace perfattach {

// Where libjvm.so has the tables that describe its structs to debuggers.
struct VmTables {
    // An array of entries, and the variables that say how an entry is laid out.
    struct Table {
        uint64_t entries = 0;
        uint64_t stride = 0;
        uint64_t type_name = 0;
        uint64_t field_name = 0;
        uint64_t value = 0; // a field's offset, or a type's size
        uint64_t address = 0;
    };

    VmTables() = default;
    explicit VmTables(const ElfFile &file);

    // Each is the address of an exported variable in the file, or 0.
    Table fields;
    Table types;
};

// The offsets of the fields that we read, the addresses of static ones, and some sizes.
struct VmLayout {
    enum class Fault : uint8_t { unreadable, unknown_version };

    // `bias` leads from the file's addresses to the process's.
    static std::variant<VmLayout, Fault> read(const VmTables &tables, uint64_t bias,
                                              RemoteMemory &memory);

    uint64_t version; // the major one

    uint64_t version_address;
    uint64_t code_heaps_address;
    uint64_t code_start_address;
    uint64_t code_end_address;
    uint64_t call_stub_return_address;
    uint64_t interpreter_address;
    uint64_t java_heap_address;
    uint64_t collections;
    uint64_t perf_data_address;
    uint64_t flags_address;
    uint64_t flag_count_address;
    uint64_t flag_size;
    uint64_t flag_name;
    uint64_t flag_value;

    uint64_t array_length;
    uint64_t array_data;
    uint64_t heap_memory;
    uint64_t heap_segment_map;
    uint64_t heap_segment_shift;
    uint64_t space_start;
    uint64_t space_end;
    uint64_t block_is_used;
    uint64_t block_size;

    // CodeBlob and nmethod. From 23 on, most pointers in them are offsets, and the debugging
    // information lies outside the code cache.
    uint64_t nmethod_size;
    uint64_t blob_name;
    uint64_t blob_size;
    uint64_t frame_size;
    uint64_t code_start;
    uint64_t code_end;
    uint64_t method;
    uint64_t compile_id;
    uint64_t verified_entry;
    uint64_t osr_entry;
    uint64_t stubs;
    uint64_t deopt_handler;
    uint64_t deopt_handler_of_handles;
    uint64_t original_pc;
    uint64_t immutable_data;
    uint64_t mutable_data;
    uint64_t metadata;
    uint64_t pc_descs;
    uint64_t pc_descs_end;
    uint64_t scopes;

    uint64_t const_method;
    uint64_t const_method_size;
    uint64_t whole_words; // of a ConstMethod, with its bytecode and tables
    uint64_t method_flags;
    uint64_t bytecode_size;
    uint64_t name_index;
    uint64_t constants;
    uint64_t pool_size;
    uint64_t pool_length;
    uint64_t pool_holder;
    uint64_t source_file_index;
    uint64_t class_name;
    uint64_t symbol_length;
    uint64_t symbol_text;
};

// A copy of the start of one of the VM's objects.
class VmObject {
public:
    static constexpr size_t largest = 512;

    VmObject(RemoteMemory &memory, uint64_t address, uint64_t size)
        : size_(memory.read_some(address, std::span(bytes_).first(std::min(size, largest)))) {}

    explicit operator bool() const { return size_ != 0; }

    // Returns 0 for a field that is not in the copy.
    template <typename T = uint64_t>
    T get(uint64_t offset) const {
        T value{};
        if (offset < size_ && size_ - offset >= sizeof value) {
            std::memcpy(&value, &bytes_[offset], sizeof value);
        }
        return value;
    }

    // Up to the first NUL.
    std::string_view text() const {
        const auto *start = reinterpret_cast<const char *>(bytes_.data());
        return {start, strnlen(start, size_)};
    }

private:
    std::array<uint8_t, largest> bytes_;
    size_t size_;
};

} // namespace perfattach
