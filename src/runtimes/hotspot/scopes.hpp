// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/code_cache.hpp"
#include "runtimes/hotspot/methods.hpp"

namespace perfattach {

// Names addresses in compiled code, with the methods that are inlined there. Without a flag, the VM
// describes only the calls and the places where a thread can be stopped.
class Scopes {
public:
    Scopes(VmReading &vm, JavaMethods &methods, const CodeBlob &blob);

    // Returns null unless the VM describes exactly this address, as it does each Java call.
    SharedName at_call(uint64_t address);
    // For any other address. Returns null if the method cannot be read.
    SharedName near(uint64_t address);

private:
    struct PcDesc {
        int32_t offset;
        uint32_t scope;
        std::array<uint32_t, 2> unused;
    };
    struct Scope {
        uint64_t method;
        uint32_t index; // in its bytecode
    };

    std::vector<PcDesc>::const_iterator first_from(uint64_t address) const;
    // The outermost first. Empty if they make no sense.
    std::vector<Scope> scopes_at(const PcDesc &desc);
    bool is_in_loop_of(const PcDesc &desc, uint64_t address);
    SharedName name_of(std::span<const Scope> scopes);

    VmReading &vm_;
    JavaMethods &methods_;
    const CodeBlob &blob_;
    std::vector<PcDesc> descs_;
};

} // namespace perfattach
