// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/threads.hpp"
#include "kernel/host/waker.hpp"

namespace perfattach {

// A thread that runs a callback whenever its waker is woken, until it is destroyed.
class PollThread {
public:
    static constexpr size_t fds_needed = 2;

    // The callback must not throw.
    PollThread(const char *name, std::function<void()> on_wakeup)
        : thread_(name, [this, on_wakeup = std::move(on_wakeup)] {
              for (waker_.wait({}); !quit_; waker_.wait({})) {
                  on_wakeup();
              }
          }) {}

    PollThread(const PollThread &) = delete;

    ~PollThread() {
        quit_ = true;
        waker_.wake();
    }

    const Waker &waker() const { return waker_; }

private:
    Waker waker_;
    std::atomic<bool> quit_ = false;
    Thread thread_;
};

} // namespace perfattach
