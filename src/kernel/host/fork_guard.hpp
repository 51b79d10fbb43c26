// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/host/identity.hpp"

#include <mutex>

namespace perfattach {

// Ties an object that has locks to the process that made it. A forked child may only destroy it.
class ForkGuard {
public:
    // Holds one of the object's locks, and lets a child that is forked meanwhile see that.
    class Lock {
    public:
        Lock(ForkGuard &fork_guard, std::mutex &mutex)
            : lock_(fork_guard.unless_forked(mutex)), workers_(fork_guard.workers_) {
            workers_++;
        }
        Lock(const Lock &) = delete;
        ~Lock() { workers_--; }

    private:
        std::lock_guard<std::mutex> lock_;
        std::atomic<int> &workers_;
    };

    explicit ForkGuard(const char *noun) : noun_(noun) {}

    bool is_ours() const { return owner_.matches(); }
    // False in a child that was forked while the object's memory was in flux.
    bool allows_destruction() const { return is_ours() || workers_ == 0; }

    void require() const {
        if (!is_ours()) [[unlikely]] {
            refuse(noun_);
        }
    }

    [[noreturn, gnu::noinline]] static void refuse(const char *noun) {
        throw Error(ECHILD, PERFATTACH_REASON_FORKED,
                    "the {} belongs to the process that this one was forked from; close it, and "
                    "open another",
                    noun);
    }

private:
    std::mutex &unless_forked(std::mutex &mutex) const {
        require();
        return mutex;
    }

    const char *noun_;
    ProcessMark owner_;
    std::atomic<int> workers_ = 0;
};

} // namespace perfattach
