// SPDX-License-Identifier: MIT
#include "kernel/threads.hpp"

#include "base/error.hpp"

namespace perfattach {

BlockedSignals::BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
}

BlockedSignals::~BlockedSignals() {
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

Thread::Thread(const char *name, std::function<void()> body) : body_(std::move(body)) {
    const auto entry = [](void *self) -> void * {
        static_cast<Thread *>(self)->body_();
        return nullptr;
    };
    const BlockedSignals inherited_by_the_thread;
    if (const int code = pthread_create(&thread_, nullptr, entry, this)) {
        throw system_error(code, "start a thread");
    }
    pthread_setname_np(thread_, name);
}

Thread::~Thread() {
    if (owner_.matches()) {
        pthread_join(thread_, nullptr);
    }
}

PeriodicThread::PeriodicThread(const char *name, std::chrono::nanoseconds period,
                               std::function<void()> chore)
    : period_(period), chore_(std::move(chore)) {
    sem_init(&quit_, 0, 0);
    thread_.emplace(name, [this] { run(); });
}

PeriodicThread::~PeriodicThread() {
    sem_post(&quit_);
}

void PeriodicThread::run() {
    using namespace std::chrono;
    for (;;) {
        const nanoseconds wake = steady_clock::now().time_since_epoch() + period_;
        const timespec deadline{static_cast<time_t>(duration_cast<seconds>(wake).count()),
                                static_cast<long>((wake % seconds(1)).count())};
        if (sem_clockwait(&quit_, CLOCK_MONOTONIC, &deadline) == 0) {
            return;
        }
        chore_();
    }
}

} // namespace perfattach
