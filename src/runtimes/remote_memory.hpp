// SPDX-License-Identifier: MIT
#pragma once

#include "process/process_files.hpp"

namespace perfattach {

// The memory of a process that goes on running. All that it holds is untrusted.
class RemoteMemory {
public:
    // Returns the number of bytes read, which is short where the memory ends.
    virtual size_t read_some(uint64_t address, std::span<uint8_t> out) = 0;

    bool read(uint64_t address, void *out, uint64_t size) {
        return read_some(address, {static_cast<uint8_t *>(out), size}) == size;
    }

    // Returns 0 if it cannot be read.
    template <typename T = uint64_t>
    T get(uint64_t address) {
        T value{};
        return read(address, &value, sizeof value) ? value : T();
    }

protected:
    ~RemoteMemory() = default;
};

class ProcessMemory final : public RemoteMemory {
public:
    explicit ProcessMemory(ProcessFiles &process) : process_(process) {}

    size_t read_some(uint64_t address, std::span<uint8_t> out) override {
        return process_.read_memory(address, out);
    }

private:
    ProcessFiles &process_;
};

// Whether what is cached for one process should be dropped. The largest caches go first.
inline bool is_over_share(const Budget &budget, const Budget::Charge &cache) {
    return cache.bytes() > budget.room(Budget::runtimes);
}

} // namespace perfattach
