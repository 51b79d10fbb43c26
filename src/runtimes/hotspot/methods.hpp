// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/hotspot/vm_reading.hpp"
#include "unwind/known_name.hpp"

#include <unordered_map>

namespace perfattach {

struct JavaMethod {
    // `index` is a position in its bytecode.
    SourceLine line_at(uint64_t index) const;
    bool has_same_source(const JavaMethod &other) const;

    SourceLine function;
    uint64_t bytecode = 0;
    uint64_t bytecode_size = 0;                       // 0 for a native method
    std::vector<std::pair<uint16_t, uint16_t>> lines; // by their first index
};

// Returns nullopt unless there is a Method at the address.
std::optional<JavaMethod> read_java_method(const VmLayout &layout, RemoteMemory &memory,
                                           uint64_t address);

// The methods of one VM that samples have shown. An unloaded class's memory is reused for others.
class JavaMethods {
public:
    // Returns the method that was at the address at the time of the sample, or null. It is valid
    // until forget().
    const JavaMethod *find(VmReading &vm, uint64_t address);

    size_t memory() const { return memory_; }
    void forget();

private:
    struct Known {
        JavaMethod method;
        uint64_t known_from = 0; // earlier samples may be of another method
        uint64_t read_at = 0;
        uint64_t running_at = 0; // the time of the sample for which it was read
        uint64_t used_at = 0;    // and that of the latest sample
    };

    std::unordered_map<uint64_t, Known> known_;
    size_t memory_ = 0;
};

} // namespace perfattach
