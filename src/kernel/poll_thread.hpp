// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/doorbell.hpp"
#include "kernel/threads.hpp"

namespace perfattach {

// A thread that makes a call whenever one of its descriptors has news, until it is destroyed.
class PollThread {
public:
    static constexpr size_t fds_needed = 2;

    // The call must not throw.
    PollThread(const char *name, std::function<void()> on_news)
        : thread_(name, [this, on_news = std::move(on_news)] {
              for (doorbell_.wait({}); !quit_; doorbell_.wait({})) {
                  on_news();
              }
          }) {}

    PollThread(const PollThread &) = delete;

    ~PollThread() {
        quit_ = true;
        doorbell_.ring();
    }

    const Doorbell &doorbell() const { return doorbell_; }

private:
    Doorbell doorbell_;
    std::atomic<bool> quit_ = false;
    Thread thread_;
};

} // namespace perfattach
