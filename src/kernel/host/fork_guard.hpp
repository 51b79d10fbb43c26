// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/host/identity.hpp"

#include <mutex>

namespace perfattach {

// Ties an object that has locks to the process that created it. A forked child may only destroy the
// object, and only if it was not being changed at the time of the fork.
class ForkGuard {
public:
    // Marks the object as being changed for as long as this lives.
    class Change {
    public:
        explicit Change(ForkGuard &guard) : changes_(guard.changes_) { changes_++; }
        Change(const Change &) = delete;
        ~Change() { changes_--; }

    private:
        std::atomic<int> &changes_;
    };

    // Holds one of the object's locks for a change. Throws in a forked child.
    class Lock {
    public:
        Lock(ForkGuard &guard, std::mutex &mutex) : lock_(guard.lock(mutex)), change_(guard) {}

    private:
        std::lock_guard<std::mutex> lock_;
        Change change_;
    };

    // The noun names the object in the error.
    explicit ForkGuard(const char *noun) : noun_(noun) {}

    bool is_ours() const { return owner_.matches(); }
    bool allows_destruction() const { return is_ours() || changes_ == 0; }

    // Both throw in a forked child.
    void require() const {
        if (!is_ours()) [[unlikely]] {
            refuse();
        }
    }
    std::lock_guard<std::mutex> lock(std::mutex &mutex) const {
        require();
        return std::lock_guard(mutex);
    }

private:
    [[noreturn, gnu::noinline]] void refuse() const {
        throw Error(ECHILD, PERFATTACH_REASON_FORKED,
                    "the {} belongs to the process that this one was forked from; close it, and "
                    "open another",
                    noun_);
    }

    const char *noun_;
    ProcessMark owner_;
    std::atomic<int> changes_ = 0;
};

} // namespace perfattach
