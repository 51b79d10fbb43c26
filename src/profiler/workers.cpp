// SPDX-License-Identifier: MIT
#include "profiler/workers.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t most_threads = 16;
constexpr uint64_t turn_time = second / 100;
// A worker that has been at one sample for so long is held up.
constexpr uint64_t held_up_after = second / 40;
// A queue whose oldest sample has waited for so long is not being worked off.
constexpr uint64_t stalled_after = second / 4;

std::chrono::nanoseconds span(uint64_t time) {
    return std::chrono::nanoseconds(time);
}

} // namespace

uint64_t Workers::Lane::oldest() const {
    return current ? current->queued_at : samples.empty() ? UINT64_MAX : samples.front().queued_at;
}

const std::shared_ptr<Image> &Workers::Turn::image() const {
    return lane_.image;
}

QueuedSample *Workers::Turn::next() {
    const std::lock_guard lock(workers_.mutex_);
    if (std::exchange(lane_.wait_until, 0) != 0 && lane_.current) {
        return &*lane_.current;
    }
    if (lane_.current) {
        lane_.bytes -= lane_.current->memory();
        workers_.bytes_ -= lane_.current->memory();
        lane_.current.reset();
    }
    busy_since_ = monotonic_now();
    if (lane_.samples.empty() || workers_.quit_ || busy_since_ - began_ > turn_time) {
        return nullptr;
    }
    lane_.current = std::move(lane_.samples.front());
    lane_.samples.pop_front();
    return &*lane_.current;
}

// The sample stays the lane's current one.
void Workers::Turn::put_off() {
    const std::lock_guard lock(workers_.mutex_);
    lane_.wait_until = monotonic_now() + (turn_time / 2);
}

Workers::Workers(Duties duties, size_t memory) : duties_(std::move(duties)), most_bytes_(memory) {
    // The first worker is made from a thread that has left the host's table.
    run_with_own_descriptors("perfattach-file", [this] {
        const std::lock_guard lock(mutex_);
        add_thread();
    });
}

void Workers::add_thread() {
    uint64_t &busy_since = busy_since_.emplace_back();
    threads_.emplace_back("perfattach-file", [this, &busy_since] { work(busy_since); });
    running_++;
    idle_++;
}

bool Workers::stop() noexcept {
    std::unique_lock lock(mutex_);
    quit_ = true;
    work_waits_.notify_all();
    if (!work_done_.wait_for(lock, span(10 * second), [&] { return running_ == 0; })) {
        return false;
    }
    lock.unlock();
    threads_.clear();
    return true;
}

void Workers::work(uint64_t &busy_since) {
    std::unique_lock lock(mutex_);
    while (!quit_) {
        if (do_some_work(busy_since, lock)) {
            work_done_.notify_all();
            continue;
        }
        const uint64_t now = monotonic_now();
        if (std::ranges::any_of(lanes_, [](const Lane &lane) { return !lane.is_taken; })) {
            work_waits_.wait_for(lock, span(turn_time));
        } else if (tidy_at_ != 0 && !is_tidying_) {
            work_waits_.wait_for(lock, span(tidy_at_ - std::min(tidy_at_, now)));
        } else {
            work_waits_.wait(lock);
        }
    }
    if (running_ == 1) {
        duties_.finish();
    }
    running_--;
    work_done_.notify_all();
}

bool Workers::do_some_work(uint64_t &busy_since, std::unique_lock<std::mutex> &lock) {
    const uint64_t now = monotonic_now();
    const bool has_to_wait = std::ranges::any_of(
        busy_since_, [&](uint64_t since) { return since != 0 && since + held_up_after > now; });
    const auto lane =
        has_to_wait ? lanes_.end() : std::ranges::find_if(lanes_, [&](const Lane &each) {
            return !each.is_taken && each.wait_until <= now;
        });
    const bool must_tidy = tidy_at_ != 0 && tidy_at_ <= now && !is_tidying_;
    if (jobs_.empty() && !must_tidy && lane == lanes_.end()) {
        return false;
    }
    // Only a worker can make another, so one is always kept spare.
    if (--idle_ == 0 && threads_.size() < most_threads) {
        try {
            add_thread();
        } catch (const std::exception &) {
            busy_since_.resize(threads_.size());
        }
    }
    if (must_tidy) {
        is_tidying_ = true;
        has_worked_ = false;
        work_waits_.notify_one();
        lock.unlock();
        const bool goes_on = duties_.tidy();
        lock.lock();
        is_tidying_ = false;
        tidy_at_ = goes_on || has_worked_ ? monotonic_now() + (second / 2) : 0;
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
    } else {
        lanes_.splice(lanes_.end(), lanes_, lane);
        busy_since = now;
        take_turn(*lane, busy_since, lock);
    }
    has_worked_ = true;
    tidy_at_ = tidy_at_ != 0 ? tidy_at_ : now + (second / 2);
    idle_++;
    return true;
}

void Workers::take_turn(Lane &lane, uint64_t &busy_since, std::unique_lock<std::mutex> &lock) {
    lane.is_taken = true;
    Turn turn(*this, lane, busy_since);
    lock.unlock();
    duties_.resolve(turn);
    lock.lock();
    busy_since = 0;
    lane.is_taken = false;
    if (!lane.current && lane.samples.empty()) {
        lanes_.erase(lanes_by_image_.extract(lane.image.get()).mapped());
    }
}

void Workers::drop_newest(Lane &lane) {
    lane.bytes -= lane.samples.back().memory();
    bytes_ -= lane.samples.back().memory();
    lane.samples.pop_back();
    dropped_++;
}

void Workers::add(const std::shared_ptr<Image> &image, QueuedSample sample) {
    std::unique_lock lock(mutex_);
    while (bytes_ != 0 && bytes_ + sample.memory() > most_bytes_) {
        Lane &longest = *std::ranges::max_element(lanes_, {}, &Lane::bytes);
        if (longest.oldest() + stalled_after > monotonic_now()) {
            work_waits_.notify_one();
            work_done_.wait_for(lock, span(turn_time));
        } else if (!longest.samples.empty() && longest.image != image) {
            drop_newest(longest);
        } else {
            dropped_++;
            return;
        }
    }
    auto known = lanes_by_image_.find(image.get());
    if (known == lanes_by_image_.end()) {
        std::list<Lane> fresh(1);
        fresh.front().image = image;
        known = lanes_by_image_.emplace(image.get(), fresh.begin()).first;
        lanes_.splice(lanes_.end(), fresh);
    }
    sample.queued_at = monotonic_now();
    const size_t bytes = known->second->samples.emplace_back(std::move(sample)).memory();
    known->second->bytes += bytes;
    bytes_ += bytes;
}

void Workers::wake() {
    const std::lock_guard lock(mutex_);
    if (!lanes_.empty()) {
        work_waits_.notify_one();
    }
}

void Workers::flush(uint64_t patience, bool drops_rest) {
    const uint64_t began = monotonic_now();
    std::unique_lock lock(mutex_);
    uint64_t progress = 0;
    for (uint64_t progress_at = began; monotonic_now() - progress_at < patience;) {
        uint64_t left = 0;
        for (const Lane &lane : lanes_) {
            left += lane.oldest() <= began ? began - lane.oldest() + 1 : 0;
        }
        if (left == 0) {
            return;
        }
        // A queue that only crawls is given up on in the end.
        const bool is_in_time = monotonic_now() - began < 2 * patience;
        progress_at =
            std::exchange(progress, left) != left && is_in_time ? monotonic_now() : progress_at;
        work_waits_.notify_one();
        work_done_.wait_for(lock, span(turn_time));
    }
    for (Lane &lane : lanes_) {
        while (drops_rest && lane.oldest() <= began && !lane.samples.empty()) {
            drop_newest(lane);
        }
    }
}

bool Workers::run(std::function<void()> job, uint64_t patience) {
    const auto shared = std::make_shared<Job>(Job{std::move(job)});
    std::unique_lock lock(mutex_);
    jobs_.push_back(shared);
    work_waits_.notify_one();
    if (!work_done_.wait_for(lock, span(patience), [&] { return shared->is_done; })) {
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
    return bytes_;
}

} // namespace perfattach
