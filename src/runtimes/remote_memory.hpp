// SPDX-License-Identifier: MIT
#pragma once

#include "process/process_files.hpp"

namespace perfattach {

// The memory of a process that goes on running. All that it holds is untrusted.
class RemoteMemory {
public:
    struct Range {
        uint64_t address;
        uint64_t size;
    };

    // Reads the ranges one after another into `out`. Returns false unless it has read them all.
    virtual bool read(std::span<const Range> ranges, void *out) = 0;

    bool read(uint64_t address, void *out, uint64_t size) {
        return read(std::array{Range{address, size}}, out);
    }

protected:
    ~RemoteMemory() = default;
};

class ProcessMemory final : public RemoteMemory {
public:
    explicit ProcessMemory(ProcessFiles &process) : process_(process) {}

    bool read(std::span<const Range> ranges, void *out) override;

private:
    ProcessFiles &process_;
};

// Whether what is cached for one process should be dropped. Small caches stay, unless there is no
// room at all.
bool is_over_share(const Budget &budget, const Budget::Charge &cache);

} // namespace perfattach
