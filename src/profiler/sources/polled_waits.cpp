// SPDX-License-Identifier: MIT
#include "profiler/sources/polled_waits.hpp"

#include "base/task_stat.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/host/threads.hpp"
#include "profiler/sources/thread_list.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>

namespace perfattach {

// Unlike a timeout, a timerfd has no slack, which would tie the rounds to the targets' own timers.
PolledWaits::PolledWaits(const Kernel &kernel, const ProfilerOptions &options,
                         const ProcfsView &view, const Waker &waker)
    : options_(options), view_(view),
      switches_(kernel, options.set, options.memory_for_changes() / 2, waker), stack_(options),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)), random_(monotonic_now()),
      most_threads_(options.memory_for_threads() / (2 * sizeof(PolledThread))),
      usual_interval_(
          second / std::clamp<uint64_t>(1000, options.expected_hz(), 4 * options.expected_hz())) {
    if (!timer_) {
        throw system_error(errno, "make a timer");
    }
    waker.watch(timer_.get());
    target_start_ = start_of_target();
}

std::string PolledWaits::start_of_target() const {
    const pid_t task = options_.scope == PERFATTACH_PROFILER_SCOPE_THREAD ? view_.tid : view_.pid;
    const auto stat = read_text(view_.kernel.proc(fmt::format("{}/stat", task)));
    return std::string(TaskStat(stat.value_or("")).text(TaskStat::start_time));
}

uint64_t PolledWaits::start() {
    switches_.take();
    switches_.take_gap();
    switches_.rings().set().start();
    last_round_ = monotonic_now();
    add_listed_threads(last_round_);
    set_timer(usual_interval_);
    return last_round_;
}

void PolledWaits::stop() noexcept {
    take_cut();
    threads_.clear();
    switched_.clear();
    others_.clear();
    next_round_ = UINT64_MAX;
    const itimerspec never{};
    (void)timerfd_settime(timer_.get(), 0, &never, nullptr);
    try {
        switches_.rings().set().stop();
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
        // Its records are then lost until the next start, which discards them anyway.
    }
}

void PolledWaits::describe(Profile &profile) {
    profile.flags |= PERFATTACH_INFO_FLAG_POLLED;
    profile.notes.push_back(
        Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
              "waits were polled, so time waiting for a CPU has no stacks, and some of it in a "
              "thread's last moments counts as blocked; the BPF source has it all"));
    if (std::exchange(was_refused_, false)) {
        profile.notes.push_back(
            Error(EACCES, PERFATTACH_REASON_PERMISSION,
                  "some blocked threads have no user stacks, as they may not be traced; make them "
                  "dumpable, set kernel.yama.ptrace_scope=0, or grant CAP_SYS_PTRACE"));
    }
    if (std::exchange(has_overflowed_, false)) {
        profile.notes.push_back(too_many_threads(most_threads_));
    }
}

void PolledWaits::set_timer(uint64_t interval) {
    interval_ = interval;
    const uint64_t delay =
        std::uniform_int_distribution<uint64_t>(interval / 2, interval / 2 * 3)(random_);
    next_round_ = monotonic_now() + delay;
    const itimerspec when{
        .it_value = {static_cast<time_t>(delay / second), static_cast<long>(delay % second)}};
    (void)timerfd_settime(timer_.get(), 0, &when, nullptr);
}

void PolledWaits::drain(const SampleStream::Consumer &consume,
                        const std::function<void()> &drain_running) {
    consume_ = &consume;
    drain_running_ = &drain_running;
    catch_up();
    if (const auto time = take_cut()) {
        cut(*time);
    } else if (monotonic_now() >= next_round_) {
        poll_round();
    }
}

PolledWaits::Threads::iterator PolledWaits::find_or_add(pid_t pid, pid_t tid) {
    if (const auto known = threads_.find(tid); known != threads_.end()) {
        return known;
    }
    // A fork's record is written by the parent, also for a child outside the scope.
    const bool is_wanted =
        options_.scope == PERFATTACH_PROFILER_SCOPE_THREAD
            ? tid == view_.tid
            : !options_.is_task() || pid == view_.pid || options_.has(PERFATTACH_PROFILE_CHILDREN);
    has_overflowed_ |= is_wanted && threads_.size() == most_threads_;
    if (!is_wanted || threads_.size() == most_threads_) {
        return threads_.end();
    }
    return threads_.try_emplace(tid, pid).first;
}

void PolledWaits::mark_due(pid_t tid, PolledThread &thread, std::deque<pid_t> &queue) {
    if (!thread.is_due && !thread.is_in_known_wait()) {
        queue.push_back(tid);
        thread.is_due = true;
    }
}

void PolledWaits::catch_up() {
    const std::span<const SwitchFeed::Record> records = switches_.take();
    (*drain_running_)();
    for (const SwitchFeed::Record &record : records) {
        // Events that watch a CPU also see a thread leave it after its exit.
        using Kind = SwitchFeed::Record::Kind;
        const bool may_be_new = record.kind == Kind::born || record.kind == Kind::arrived;
        const auto found =
            may_be_new ? find_or_add(record.pid, record.tid) : threads_.find(record.tid);
        if (found == threads_.end()) {
            continue;
        }
        auto &[tid, thread] = *found;
        thread.apply(record);
        if (record.kind == Kind::exited) {
            report(tid, thread, record.time);
            threads_.erase(found);
        } else {
            mark_due(tid, thread, switched_);
        }
    }
    if (switches_.take_gap()) {
        for (auto &[tid, thread] : threads_) {
            thread.forget_state();
            mark_due(tid, thread, others_);
        }
    }
}

void PolledWaits::add_listed_threads(uint64_t time) {
    if (start_of_target() != target_start_) {
        return;
    }
    const std::map<pid_t, pid_t> listed = threads_in_scope(options_, view_);
    // No record says that a thread has left a cgroup.
    for (auto next = threads_.begin();
         options_.scope == PERFATTACH_PROFILER_SCOPE_CGROUP && next != threads_.end();) {
        if (const auto entry = next++; !listed.contains(entry->first)) {
            report(entry->first, entry->second, entry->second.time());
            threads_.erase(entry);
        }
    }
    for (const auto &[tid, pid] : listed) {
        const auto found = find_or_add(pid, tid);
        if (found != threads_.end() && !found->second.has_reading()) {
            read_totals(tid, found->second, time);
            mark_due(tid, found->second, others_);
        }
    }
}

bool PolledWaits::read_totals(pid_t tid, PolledThread &thread, uint64_t time) const {
    const auto totals = ThreadFiles(view_.kernel, thread.pid, tid).totals();
    if (totals) {
        thread.apply(*totals, time, std::nullopt);
    }
    return totals.has_value();
}

// Threads that become due meanwhile wait for the next round.
bool PolledWaits::poll_queue(std::deque<pid_t> &queue, uint64_t gap, uint64_t deadline) {
    for (size_t left = queue.size(); left > 0; left--) {
        if (monotonic_now() > deadline) {
            return false;
        }
        const auto found = threads_.find(queue.front());
        queue.pop_front();
        if (found != threads_.end() && std::exchange(found->second.is_due, false)) {
            found->second.has_gone = !poll(found->first, found->second, gap);
            if (found->second.has_gone && !found->second.has_reading()) {
                threads_.erase(found);
            }
            catch_up();
        }
    }
    return true;
}

void PolledWaits::poll_round() {
    constexpr uint64_t longest_turn = second / 100;
    const uint64_t began = monotonic_now();
    const uint64_t used = thread_cpu_time();
    const uint64_t gap = began - std::exchange(last_round_, began);
    set_timer(interval_); // in case the round fails
    bool is_done = poll_queue(switched_, gap, began + longest_turn);
    is_done &= poll_queue(others_, gap, monotonic_now() + longest_turn);
    // Polls take about 4% of a CPU, or a fifth while there are more than fit a round.
    const uint64_t cost = thread_cpu_time() - used;
    // One round can seem costly by accident, as when a hypervisor takes the CPU during it.
    const uint64_t longest = std::max(second / 20, 2 * interval_);
    set_timer(std::max(usual_interval_, is_done ? std::min(25 * cost, longest) : 4 * cost));
}

bool PolledWaits::poll(pid_t tid, PolledThread &thread, uint64_t gap) {
    ThreadFiles files(view_.kernel, thread.pid, tid);
    if (thread.pid == getpid() && is_library_thread(files.name())) {
        return true;
    }
    // After lost records, a process's maps hold only from when they are read. That has to be before
    // the stack is taken, as a wait is sampled only once.
    (*consume_)({.time = monotonic_now(),
                 .pid = thread.pid,
                 .tid = tid,
                 .wall = {.role = WallClockPart::Role::polling}});
    files.open_position();
    uint64_t began = monotonic_now();
    auto totals = files.totals();
    uint64_t time = monotonic_now();
    ThreadFiles::Position position = files.position();
    // Brief waits have to be looked for.
    for (BriefRetry retry; totals && !position.is_blocked && thread.brief_time() > interval_ / 8 &&
                           retry.again(totals->arrivals);) {
        began = monotonic_now();
        totals = files.totals();
        time = monotonic_now();
        position = files.position();
        gap = 0;
    }
    thread.is_zombie = position.is_blocked && position.pc == 0 && files.is_zombie();
    if (!totals || thread.is_zombie || (position.is_refused && !files.totals())) {
        return false;
    }
    const bool has_stack = position.is_blocked && options_.keeps(state_blocked);
    // The thread may still have run at `time`, and changed its labels.
    const uint64_t blocked_at = monotonic_now();
    RawSample sample = has_stack ? stack_.take(files, tid, *totals, position) : RawSample();
    // If the poll was held up, only a thread that stood still has a reading of one moment.
    const bool is_slow = blocked_at - began > second / 1000 && thread.has_reading();
    time = is_slow && !position.is_blocked ? blocked_at : time;
    if (apply_switches(tid, thread, is_slow ? blocked_at : time) > began && is_slow) {
        mark_due(tid, thread, switched_);
        return true;
    }
    thread.apply(*totals, time, position.is_blocked);
    end_wait(tid, thread, time);
    if (has_stack) {
        was_refused_ |= sample.wall.lacks_user_stack;
        sample.time = blocked_at;
        sample.pid = thread.pid;
        sample.tid = tid;
        sample.wall.role = WallClockPart::Role::wait_began;
        sample.wall.state = state_blocked;
        sample.wall.wait_id = ++waits_;
        thread.begin_wait(waits_, gap, time);
        (*consume_)(sample);
    }
    return true;
}

// A poll extends the thread's last known state, so that has to be up to date.
uint64_t PolledWaits::apply_switches(pid_t tid, PolledThread &thread, uint64_t time) {
    uint64_t latest = 0;
    for (const SwitchFeed::Record &record : switches_.take_switches(tid, time)) {
        thread.apply(record);
        latest = record.time;
    }
    return latest;
}

void PolledWaits::end_wait(pid_t tid, PolledThread &thread, uint64_t time, bool is_idle) {
    if (const auto weight = thread.end_wait(time, interval_)) {
        (*consume_)(
            {.time = time,
             .pid = thread.pid,
             .tid = tid,
             .values = {1, 0, weight->time, weight->is_exact ? weight->time : 0},
             .wall = {WallClockPart::Role::wait_ended, state_blocked, is_idle, false, weight->id}});
    }
}

void PolledWaits::report(pid_t tid, PolledThread &thread, uint64_t time) {
    WallClockPart totals = thread.take_totals(time);
    totals.periods = {options_.clock_period, 0, interval_};
    totals.is_polled = true;
    end_wait(tid, thread, time, totals.is_idle);
    // No other wait may be scaled up to stand for these.
    if (const uint64_t brief = thread.take_brief_time(); brief != 0) {
        (*consume_)({.time = time,
                     .pid = thread.pid,
                     .tid = tid,
                     .values = {0, 0, brief, brief},
                     .wall = {.state = state_blocked, .lacks_user_stack = true}});
    }
    (*consume_)({.time = time, .pid = thread.pid, .tid = tid, .wall = totals});
}

void PolledWaits::cut(uint64_t time) {
    add_listed_threads(time);
    std::vector<pid_t> tids;
    tids.reserve(threads_.size());
    for (const auto &[tid, thread] : threads_) {
        tids.push_back(tid);
    }
    for (const pid_t tid : tids) {
        catch_up();
        const auto found = threads_.find(tid);
        if (found == threads_.end()) {
            continue;
        }
        PolledThread &thread = found->second;
        const bool is_alive = thread.may_be_blocked() && !thread.is_in_known_wait()
                                  ? poll(tid, thread, 0)
                                  : read_totals(tid, thread, time);
        report(tid, thread, is_alive ? time : thread.time());
        // The record of its exit may be still to come.
        if (!is_alive && (thread.is_zombie || std::exchange(thread.has_gone, true))) {
            threads_.erase(found);
        } else {
            mark_due(tid, thread, others_);
        }
    }
}

} // namespace perfattach
