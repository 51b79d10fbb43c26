// SPDX-License-Identifier: MIT
// Single-steps a program, and knows its true stacks by watching every call and return.
#pragma once

#include "binary/binary.hpp"
#include "process/region.hpp"
#include "unwind/unwinder.hpp"

#include <functional>
#include <map>
#include <sys/types.h>

struct Dwfl;

namespace unit {

using Addresses = std::vector<uint64_t>;

class Tracee final : public perfattach::CodeMap {
public:
    // A thread that is about to run an instruction.
    struct Stop {
        pid_t tid;
        perfattach::Registers registers;
        Addresses truth; // leaf first
    };

    // It waits at its first instruction.
    explicit Tracee(const std::string &program);
    Tracee(const Tracee &) = delete;
    ~Tracee();

    // Lets it run until it sends itself SIGURG.
    void skip_to_marker();
    // Steps all its threads and children, until they end or a visit returns false.
    void step(const std::function<bool(const Stop &)> &visit);

    std::optional<perfattach::Code> find(uint64_t address) override;
    std::vector<std::byte> read(uint64_t address, size_t size) const;
    uint64_t word(uint64_t address) const;
    // As a file and an offset.
    std::string place(uint64_t address) const;
    // What libdwfl makes of a stopped thread's stack.
    Addresses peer_stack(pid_t tid);

private:
    struct Caller {
        uint64_t address;
        uint64_t sp; // once control is back there; 0 if not known
    };
    struct Thread {
        std::vector<Caller> callers; // root first
        perfattach::Registers last;
        bool takes_signal = false;
        uint64_t exclusive = 0; // what an arm64 exclusive load last saw
    };

    struct Module {
        explicit Module(std::shared_ptr<perfattach::Binary> opened)
            : binary(std::move(opened)), rules(binary->fd(), size_t{16} << 20) {}

        std::shared_ptr<perfattach::Binary> binary;
        perfattach::CallFrameInfo rules;
    };

    void track(Thread &thread, const perfattach::Registers &now) const;
    bool emulate_exclusive(pid_t tid, Thread &thread) const;
    const perfattach::Extent *extent_at(uint64_t address) const;

    pid_t pid_;
    perfattach::Fd memory_;
    std::vector<perfattach::Extent> extents_;
    std::map<std::string, Module> modules_;
    std::map<pid_t, Thread> threads_;
    Dwfl *peer_ = nullptr;
};

} // namespace unit
