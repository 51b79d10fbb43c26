// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/vm_reading.hpp"
#include "unwind/known_name.hpp"

#include <deque>
#include <map>
#include <unordered_map>

namespace perfattach {

// A piece of generated code.
struct CodeBlob {
    enum class Kind : uint8_t {
        compiled, // a Java method, or the wrapper of a native one
        interpreter,
        adapter, // moves arguments between the interpreter's layout and compiled code's
        upcall,  // native code calls Java through it
        stub,
    };

    // What tells it from the next blob at its address.
    struct Identity {
        uint64_t name;
        uint32_t size;
        uint32_t compile_id;

        bool operator==(const Identity &) const = default;
    };

    bool has_in_name(std::string_view part) const {
        return name && name->lines.front().function.view().find(part) != std::string_view::npos;
    }

    Kind kind = Kind::stub;
    Identity identity{};
    uint64_t address = 0;
    uint64_t code_start = 0;
    uint64_t code_end = 0;
    uint64_t frame_size = 0; // in bytes, with the return address; 0 if it is not fixed
    SharedName name;         // unless it is compiled

    // The rest is of compiled code.
    uint64_t method = 0;
    uint64_t verified_entry = 0;
    uint64_t osr_entry = 0;
    uint64_t stubs = 0; // from here on its code only leads to callees and handlers
    std::array<uint64_t, 2> deopt_handlers{};
    uint64_t original_pc_slot = 0; // where a deoptimised frame keeps its return address
    uint64_t pc_descs = 0;
    uint64_t pc_descs_end = 0;
    uint64_t scopes = 0;
    uint64_t metadata = 0;
    std::unordered_map<uint32_t, SharedName> call_sites; // by offset in the code

    uint64_t known_from = 0; // earlier samples may be of other code
    uint64_t checked_at = 0;
};

// The name of generated code that is no Java method.
SharedName stub_name(std::string_view text);

// The blobs of one VM that samples have shown. The VM frees code, and reuses its memory.
class CodeCache {
public:
    bool contains(VmReading &vm, uint64_t address);
    // Where a Java method returns to when the VM has called it, or 0.
    uint64_t call_stub_return(VmReading &vm);

    // Returns the blob that had code at the address at the time of the sample, or null. It is valid
    // until the next call.
    CodeBlob *find(VmReading &vm, uint64_t address);
    void add_call_site(CodeBlob &blob, uint32_t offset, SharedName name);

    size_t memory() const { return memory_; }
    void forget();

private:
    struct Heap {
        uint64_t start;
        uint64_t end;
        uint64_t segment_map;
        uint32_t segment_shift;
    };
    using Blobs = std::map<uint64_t, CodeBlob>; // by their end

    void read_heaps(VmReading &vm);
    uint64_t find_blob_start(VmReading &vm, uint64_t address) const;
    static bool is_unchanged(VmReading &vm, CodeBlob &blob);
    CodeBlob &add(VmReading &vm, CodeBlob blob);
    uint64_t first_seen(const VmReading &vm, uint32_t compile_id);

    uint64_t start_ = 0;
    uint64_t end_ = 0;
    uint64_t call_stub_return_ = 0;
    std::vector<Heap> heaps_;
    Blobs blobs_;
    size_t memory_ = 0;
    // The highest compile id so far, and when it was seen, after each of the latest rises.
    std::deque<std::pair<uint32_t, uint64_t>> newest_;
};

} // namespace perfattach
