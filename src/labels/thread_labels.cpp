// SPDX-License-Identifier: MIT
#include "labels/thread_labels.hpp"

#include "kernel/clock.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace perfattach {
namespace {

constexpr LabelLoss log_overflowed{
    ENOBUFS, PERFATTACH_REASON_GAP,
    "labels changed faster than their log could be read; change them less often"};
constexpr LabelLoss set_was_freed{
    ENOBUFS, PERFATTACH_REASON_GAP,
    "their set had been closed while a thread had it, or too many were closed after it"};

constexpr LabelLoss too_many_labelled{E2BIG, PERFATTACH_REASON_LIMIT,
                                      "more than 10,000 threads use labels"};

// 512 KiB for each CPU, and from 4 to 64 MiB.
size_t blocks_for_this_machine() {
    return 2048 * std::bit_ceil<size_t>(std::clamp(sysconf(_SC_NPROCESSORS_CONF), 8L, 128L));
}

// gettid() is a syscall. The id of a thread's CPU clock is its tid, complemented and shifted.
pid_t tid_without_syscall() {
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

} // namespace

ThreadLabels::ThreadLabels() : log_(blocks_for_this_machine()) {
    const int code = pthread_key_create(&key_, [](void *thread) {
        find()->log_.remove_thread(*static_cast<LabelLog::Thread *>(thread), monotonic_now());
    });
    if (code != 0) {
        throw system_error(code, "make a key for each thread's labels");
    }
}

ThreadLabels &ThreadLabels::find_or_make() {
    if (ThreadLabels *known = find()) {
        return *known;
    }
    find_clock_offset();
    std::unique_ptr<ThreadLabels> fresh(new ThreadLabels);
    // A child keeps the sets, so that a server can make them before it forks its workers.
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ThreadLabels *first = nullptr;
    if (instance.compare_exchange_strong(first, fresh.get())) {
        first = fresh.release();
    }
    pthread_once(&once, [] {
        pthread_atfork([] { find()->mutex_.lock(); }, [] { find()->mutex_.unlock(); },
                       [] {
                           pthread_setspecific(find()->key_, nullptr);
                           find()->mutex_.unlock();
                       });
    });
    return *first;
}

uint64_t ThreadLabels::open(LabelSet labels) {
    const std::lock_guard lock(mutex_);
    sets_.emplace(last_id_ + 1, Entry{std::move(labels)});
    return ++last_id_;
}

void ThreadLabels::close(uint64_t id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto set = sets_.find(id);
    if (set == sets_.end() || std::exchange(set->second.is_closed, true)) {
        return;
    }
    (closed_last_ != 0 ? sets_.find(closed_last_)->second.closed_next : closed_first_) = id;
    closed_last_ = id;
    closed_memory_ += set->second.memory();
    all_closed_memory_ += set->second.memory();
    while (closed_memory_ > most_closed_memory) {
        const auto oldest = sets_.find(closed_first_);
        closed_first_ = oldest->second.closed_next;
        closed_memory_ -= oldest->second.memory();
        sets_.erase(oldest);
    }
}

LabelLog::Thread &ThreadLabels::add_calling_thread() {
    LabelLog::Thread *thread = log_.add_thread(tid_without_syscall(), monotonic_now());
    if (!thread) {
        refused_at_ = monotonic_now();
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "{}", too_many_labelled.cause);
    }
    if (const int code = pthread_setspecific(key_, thread); code != 0) {
        log_.remove_thread(*thread, monotonic_now());
        throw system_error(code, "keep the thread's labels");
    }
    return *thread;
}

uint64_t ThreadLabels::apply(uint64_t id) {
    auto *thread = static_cast<LabelLog::Thread *>(pthread_getspecific(key_));
    const uint64_t previous = thread ? log_.current(*thread) : 0;
    if (id != previous) {
        LabelLog::Thread &own = thread ? *thread : add_calling_thread();
        log_.change(own, id, monotonic_now());
    }
    return previous;
}

Annotations ThreadLabels::at(pid_t tid, uint64_t time) {
    const std::optional<uint64_t> id = log_.find(tid, time);
    if (id.value_or(0) == 0) {
        const bool may_be_refused = refused_at_ != 0 && time < refused_at_ + second;
        return {.loss = !id ? &log_overflowed : may_be_refused ? &too_many_labelled : nullptr};
    }
    const std::lock_guard lock(mutex_);
    const auto set = sets_.find(id.value_or(0));
    return set != sets_.end() ? Annotations{set->second.labels}
                              : Annotations{.loss = &set_was_freed};
}

double ThreadLabels::laps() const {
    return log_.laps() + (static_cast<double>(all_closed_memory_) / most_closed_memory);
}

} // namespace perfattach
