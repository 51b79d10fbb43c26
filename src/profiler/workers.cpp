// SPDX-License-Identifier: MIT
#include "profiler/workers.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t most_threads = 16;
constexpr uint64_t batch_time = second / 100;
// A worker that has spent this long on one sample counts as blocked.
constexpr uint64_t blocked_after = second / 40;
// A queue whose oldest sample has waited this long counts as stalled.
constexpr uint64_t stalled_after = second / 4;

std::chrono::nanoseconds span(uint64_t time) {
    return std::chrono::nanoseconds(time);
}

} // namespace

uint64_t Workers::ProcessQueue::oldest() const {
    const Samples &first = current.empty() ? samples : current;
    return first.empty() ? UINT64_MAX : first.front().queued_at;
}

const std::shared_ptr<Image> &Workers::Batch::image() const {
    return queue_.image;
}

QueuedSample *Workers::Batch::next() {
    Samples done; // freed after the unlock
    if (last_) {
        last_->clear();
    }
    const std::lock_guard lock(workers_.mutex_);
    Samples &current = queue_.current;
    if (std::exchange(queue_.wait_until, 0) != 0 && !current.empty()) {
        return last_ = &current.front();
    }
    if (std::exchange(last_, nullptr)) {
        const size_t bytes = current.front().queued_bytes;
        queue_.bytes -= bytes;
        workers_.bytes_ -= bytes;
        const bool is_kept = workers_.used_bytes_ + bytes <= workers_.usual_bytes_;
        workers_.used_bytes_ += is_kept ? bytes : 0;
        Samples &to = is_kept ? workers_.used_ : done;
        to.splice(to.begin(), current);
    }
    busy_since_ = monotonic_now();
    if (queue_.samples.empty() || workers_.quit_ || busy_since_ - began_ > batch_time) {
        return nullptr;
    }
    current.splice(current.end(), queue_.samples, queue_.samples.begin());
    return last_ = &current.front();
}

// The sample stays in the queue's `current`.
void Workers::Batch::postpone() {
    const std::lock_guard lock(workers_.mutex_);
    queue_.wait_until = monotonic_now() + (batch_time / 2);
}

Workers::Workers(Callbacks callbacks, size_t memory)
    : callbacks_(std::move(callbacks)), most_bytes_(memory),
      usual_bytes_(std::min<size_t>(memory / 8, 1 << 20)) {
    // The first worker is created by a thread that has unshared the host's file descriptor table.
    run_with_own_descriptors("perfattach-file", [this] {
        const std::lock_guard lock(mutex_);
        add_thread();
    });
}

void Workers::add_thread() {
    Worker &worker = workers_.emplace_back();
    threads_.emplace_back("perfattach-file", [this, &worker] { work(worker); });
    running_++;
    idle_++;
}

// Always the first that sleeps, as each thread that works grows a heap of its own.
void Workers::wake_one() {
    for (Worker &worker : workers_) {
        if (std::exchange(worker.is_asleep, false)) {
            worker.work_waits.notify_one();
            return;
        }
    }
}

bool Workers::stop() noexcept {
    std::unique_lock lock(mutex_);
    quit_ = true;
    for (Worker &worker : workers_) {
        worker.work_waits.notify_one();
    }
    if (!work_done_.wait_for(lock, span(10 * second), [&] { return running_ == 0; })) {
        return false;
    }
    lock.unlock();
    threads_.clear();
    return true;
}

void Workers::work(Worker &worker) {
    std::unique_lock lock(mutex_);
    uint64_t told_at = 0;
    bool has_news = false;
    while (!quit_) {
        const bool has_worked = do_some_work(worker.busy_since, lock);
        const uint64_t now = monotonic_now();
        has_news |= has_worked;
        // With many processes, to wake a waiting thread after each takes a fifth of the time.
        if (has_news && (!has_worked || now - told_at >= batch_time / 10)) {
            has_news = false;
            told_at = now;
            work_done_.notify_all();
        }
        if (has_worked) {
            continue;
        }
        worker.is_asleep = true;
        if (std::ranges::any_of(queues_,
                                [](const ProcessQueue &queue) { return !queue.is_taken; })) {
            worker.work_waits.wait_for(lock, span(batch_time));
        } else if (evict_at_ != 0 && !is_evicting_) {
            worker.work_waits.wait_for(lock, span(evict_at_ - std::min(evict_at_, now)));
        } else {
            worker.work_waits.wait(lock);
        }
        worker.is_asleep = false;
    }
    if (running_ == 1) {
        callbacks_.finish();
    }
    running_--;
    work_done_.notify_all();
}

bool Workers::do_some_work(uint64_t &busy_since, std::unique_lock<std::mutex> &lock) {
    const uint64_t now = monotonic_now();
    const bool has_to_wait = std::ranges::any_of(workers_, [&](const Worker &each) {
        return each.busy_since != 0 && each.busy_since + blocked_after > now;
    });
    const auto queue =
        has_to_wait ? queues_.end() : std::ranges::find_if(queues_, [&](const ProcessQueue &each) {
            return !each.is_taken && each.wait_until <= now;
        });
    const bool must_evict = evict_at_ != 0 && evict_at_ <= now && !is_evicting_;
    if (jobs_.empty() && !must_evict && queue == queues_.end()) {
        return false;
    }
    // Only a worker can create another, so one is always kept idle.
    if (--idle_ == 0 && threads_.size() < most_threads) {
        try {
            add_thread();
        } catch (const std::exception &) {
            workers_.resize(threads_.size());
        }
    }
    if (must_evict) {
        is_evicting_ = true;
        if (!std::exchange(has_worked_, false)) {
            used_.clear();
            used_bytes_ = 0;
        }
        if (!queues_.empty() || !jobs_.empty()) {
            wake_one();
        }
        lock.unlock();
        const bool goes_on = callbacks_.evict();
        lock.lock();
        is_evicting_ = false;
        evict_at_ = goes_on || has_worked_ || !used_.empty() ? monotonic_now() + (second / 2) : 0;
        idle_++;
        return true;
    }
    if (!jobs_.empty()) {
        const std::shared_ptr<Job> job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        try {
            job->work();
        } catch (...) {
            job->failure = std::current_exception();
        }
        lock.lock();
        job->is_done = true;
        work_done_.notify_all();
    } else {
        queues_.splice(queues_.end(), queues_, queue);
        busy_since = now;
        run_batch(*queue, busy_since, lock);
    }
    has_worked_ = true;
    evict_at_ = evict_at_ != 0 ? evict_at_ : now + (second / 2);
    idle_++;
    return true;
}

void Workers::run_batch(ProcessQueue &queue, uint64_t &busy_since,
                        std::unique_lock<std::mutex> &lock) {
    queue.is_taken = true;
    Batch batch(*this, queue, busy_since);
    lock.unlock();
    callbacks_.resolve(batch);
    lock.lock();
    busy_since = 0;
    queue.is_taken = false;
    if (queue.current.empty() && queue.samples.empty()) {
        queues_.erase(queues_by_image_.extract(queue.image.get()).mapped());
    }
}

void Workers::drop_newest(ProcessQueue &queue) {
    queue.bytes -= queue.samples.back().queued_bytes;
    bytes_ -= queue.samples.back().queued_bytes;
    dropped_ += queue.samples.back().samples();
    queue.samples.pop_back();
}

Workers::ProcessQueue *Workers::find_stalled() {
    ProcessQueue &longest = *std::ranges::max_element(queues_, {}, &ProcessQueue::bytes);
    const uint64_t now = monotonic_now();
    if (longest.oldest() + stalled_after <= now) {
        return &longest;
    }
    stall_search_at_ = now + batch_time;
    return nullptr;
}

void Workers::add(const std::shared_ptr<Image> &image, Samples &one) {
    QueuedSample &sample = one.front();
    sample.queued_bytes = sample.memory();
    std::unique_lock lock(mutex_);
    while (bytes_ != 0 && bytes_ + sample.queued_bytes > most_bytes_) {
        // Each batch ends the wait, and a search each time would be quadratic in the processes.
        ProcessQueue *stalled = monotonic_now() >= stall_search_at_ ? find_stalled() : nullptr;
        if (!stalled) {
            wake_one();
            work_done_.wait_for(lock, span(batch_time));
        } else if (!stalled->samples.empty() && stalled->image != image) {
            drop_newest(*stalled);
        } else {
            dropped_ += sample.samples();
            return;
        }
    }
    auto known = queues_by_image_.find(image.get());
    if (known == queues_by_image_.end()) {
        std::list<ProcessQueue> fresh(1);
        fresh.front().image = image;
        known = queues_by_image_.emplace(image.get(), fresh.begin()).first;
        queues_.splice(queues_.end(), fresh);
    }
    sample.queued_at = monotonic_now();
    known->second->bytes += sample.queued_bytes;
    bytes_ += sample.queued_bytes;
    known->second->samples.splice(known->second->samples.end(), one);
    if (!used_.empty()) {
        used_bytes_ -= used_.front().queued_bytes;
        one.splice(one.end(), used_, used_.begin());
    }
}

bool Workers::wake(bool is_due) {
    const std::lock_guard lock(mutex_);
    is_due |= bytes_ >= usual_bytes_;
    if (is_due && !queues_.empty()) {
        wake_one();
    }
    return is_due;
}

void Workers::flush(uint64_t timeout, bool drops_rest) {
    const uint64_t began = monotonic_now();
    std::unique_lock lock(mutex_);
    const auto is_due = [&](const ProcessQueue &queue) { return queue.oldest() <= began; };
    uint64_t progress = 0;
    uint64_t measure_at = began;
    for (uint64_t progress_at = began; monotonic_now() - progress_at < timeout;) {
        if (std::ranges::none_of(queues_, is_due)) {
            return;
        }
        // As in add(), not after each batch. After twice the timeout, slow progress no longer
        // extends the wait.
        if (const uint64_t now = monotonic_now(); now >= measure_at && now - began < 2 * timeout) {
            uint64_t left = 0;
            for (const ProcessQueue &queue : queues_) {
                left += is_due(queue) ? began - queue.oldest() + 1 : 0;
            }
            progress_at = std::exchange(progress, left) != left ? now : progress_at;
            measure_at = monotonic_now() + batch_time;
        }
        wake_one();
        work_done_.wait_for(lock, span(batch_time));
    }
    for (ProcessQueue &queue : queues_) {
        while (drops_rest && is_due(queue) && !queue.samples.empty()) {
            drop_newest(queue);
        }
    }
}

bool Workers::run(std::function<void()> job, uint64_t timeout) {
    const auto shared = std::make_shared<Job>(Job{std::move(job)});
    std::unique_lock lock(mutex_);
    jobs_.push_back(shared);
    wake_one();
    if (!work_done_.wait_for(lock, span(timeout), [&] { return shared->is_done; })) {
        return false;
    }
    if (shared->failure) {
        std::rethrow_exception(shared->failure);
    }
    return true;
}

uint64_t Workers::dropped(bool resets) {
    const std::lock_guard lock(mutex_);
    return resets ? std::exchange(dropped_, 0) : dropped_;
}

size_t Workers::memory() {
    const std::lock_guard lock(mutex_);
    return bytes_ + used_bytes_;
}

} // namespace perfattach
