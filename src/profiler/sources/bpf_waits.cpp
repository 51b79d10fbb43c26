// SPDX-License-Identifier: MIT
#include "profiler/sources/bpf_waits.hpp"

#include "kernel/bpf/support.hpp"
#include "kernel/clock.hpp"
#include "kernel/perf/refusal.hpp"
#include "kernel/version.hpp"

#include <bpf/bpf.h>
#include <unistd.h>

#include <atomic>

namespace perfattach {
namespace {

void open_switch_kprobe(const Kernel &kernel, std::optional<Set> &set) {
    const SetOptions options{.is_embedded = true};
    try {
        set.emplace(kernel, options.events(kernel, "kprobe:__perf_event_task_sched_in"), options);
    } catch (const Error &error) {
        throw error.within("before Linux 6.15, following waits with BPF takes a kprobe");
    }
}

ThreadReading reading_from(const profiler_reading &raw) {
    return {raw.time, raw.ran, raw.waited, raw.sleeps, raw.is_blocked != 0};
}

} // namespace

void BpfWaits::check_kernel(const Kernel &kernel) {
    if (!KernelVersion::running().can_read_visited_tasks()) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
                    "following waits with BPF takes Linux 5.18; use the ring source");
    }
    if (std::optional<Set> trial; !has_raw_tracepoint("sched_exit_tp")) {
        open_switch_kprobe(kernel, trial);
    }
}

BpfWaits::BpfWaits(const Kernel &kernel, const ProfilerOptions &options, BpfPrograms &programs,
                   BpfPrograms::Sizes sizes, WaitPeriod period)
    : kernel_(kernel), clock_period_(options.clock_period), state_(programs.state()),
      fds_(programs.wall_fds()), most_threads_(sizes.threads), period_(period),
      visited_(fds_.visited, sizes.scratch_bytes()),
      iterator_link_(checked(bpf_link_create(fds_.visit, 0, BPF_TRACE_ITER, nullptr),
                             "attach the task iterator")) {}

uint64_t BpfWaits::start() {
    started_at_ = monotonic_now();
    std::atomic_ref(state_.wait_period).store(period_.period());
    // The exit hook goes first, so that no thread is followed beyond its life.
    for (const auto &[name, program] : {std::pair{"sched_process_exit", fds_.exit},
                                        {"sched_process_exec", fds_.exec},
                                        {"task_newtask", fds_.born},
                                        {"sched_exit_tp", fds_.switch_tracepoint}}) {
        if (program >= 0) {
            hooks_.emplace_back(
                Fd(checked(bpf_raw_tracepoint_open(name, program), "attach to the scheduler")));
        }
    }
    if (fds_.switch_kprobe >= 0) {
        attach_switch_hook();
    }
    const uint64_t time = monotonic_now();
    visit_threads(time, false, [](const profiler_sample & /*of a new thread*/) {});
    return time;
}

void BpfWaits::attach_switch_hook() {
    // The probed function is called only while some task has an event.
    const perf_event_attr attr = dummy_attr();
    Opened opened = kernel_.open_event(attr, {}, -1);
    if (!opened.fd) {
        throw explain_refusal(kernel_, attr, {}, opened.error);
    }
    task_event_ = std::move(opened.fd);
    open_switch_kprobe(kernel_, kprobe_);
    if (kprobe_) {
        kprobe_->attach(0, fds_.switch_kprobe, 0);
        kprobe_->start();
    }
}

void BpfWaits::stop() noexcept {
    kprobe_.reset();
    task_event_ = {};
    hooks_.clear();
    take_cut();
    threads_.clear();
    // Each key is looked up from the last, as a search from the start passes every empty bucket.
    uint64_t key = 0;
    for (bool has_key = bpf_map_get_next_key(fds_.threads, nullptr, &key) == 0; has_key;) {
        const uint64_t current = key;
        has_key = bpf_map_get_next_key(fds_.threads, &current, &key) == 0;
        bpf_map_delete_elem(fds_.threads, &current);
    }
}

void BpfWaits::describe(Profile &profile) {
    if (std::atomic_ref(state_.unfollowed).exchange(0) != 0) {
        profile.notes.push_back(too_many_threads(most_threads_));
    }
}

std::optional<profiler_exit> BpfWaits::take_exit() const {
    profiler_exit last{};
    return bpf_map_lookup_and_delete_elem(fds_.exits, nullptr, &last) == 0 ? std::optional(last)
                                                                           : std::nullopt;
}

void BpfWaits::poll(const std::function<void(const profiler_sample &)> &use) {
    period_.update(monotonic_now());
    std::atomic_ref(state_.wait_period).store(period_.period());
    if (const auto time = take_cut()) {
        visit_threads(*time, false, use);
        period_.take_longest();
        // The last record of such a thread was lost, unless it is still in the ring.
        std::erase_if(threads_,
                      [&](const auto &entry) { return entry.second.read_at < last_cut_; });
        last_cut_ = *time;
    } else if (const uint64_t now = monotonic_now(); wants_preview_ && now >= next_preview_at_) {
        wants_preview_ = false;
        next_preview_at_ = now + (second / 4);
        visit_threads(now, true, use);
    }
}

void BpfWaits::preview(const RawSample &sample) {
    std::atomic_ref(state_.previewed[sample.pid % PROFILER_RECENT])
        .store(sample.code_version->image);
    wants_preview_ = true;
}

// The program writes a byte for each record, and a read of one byte stops the iterator there.
void BpfWaits::visit_threads(uint64_t time, bool is_preview,
                             const std::function<void(const profiler_sample &)> &use) {
    const Fd iterator(checked(bpf_iter_create(iterator_link_.get()), "iterate over the tasks"));
    state_.cut_at = time;
    state_.queue_clock_lag = INT64_MAX;
    state_.is_preview = is_preview ? 1 : 0;
    pause_briefly(); // for time_in_queue()
    constexpr int most_previewed = 32;
    for (int records = 0; !is_preview || records < most_previewed; records++) {
        char byte = 0;
        const ssize_t size = read(iterator.get(), &byte, 1);
        if (size == 0) {
            return;
        }
        if (size > 0) {
            use(*static_cast<const profiler_sample *>(visited_.start()));
        } else if (errno != EAGAIN && errno != EINTR) { // EAGAIN follows a million silent tasks
            throw system_error(errno, "iterate over the tasks");
        }
    }
}

WallClockPart BpfWaits::totals_of(const profiler_totals &raw) {
    const Followed fresh{ThreadClock(reading_from(raw.first)), raw.first.time};
    Followed &thread = threads_.try_emplace(raw.thread, fresh).first->second;
    thread = thread.since == fresh.since ? thread : fresh;
    thread.read_at = raw.latest.time;
    WallClockPart totals = thread.clock.advance(reading_from(raw.latest));
    totals.periods = {clock_period_, period_.longest(), period_.longest()};
    totals.is_last = raw.is_last != 0;
    if (totals.is_last) {
        threads_.erase(raw.thread);
    }
    return totals;
}

void BpfWaits::pass_on(const profiler_wall &wall, RawSample sample,
                       const SampleStream::Consumer &consume) {
    // It came between the last cut of an earlier run and the stop, and would repeat that run.
    if (sample.time < started_at_) {
        return;
    }
    const WallClockPart totals = wall.totals.thread != 0 ? totals_of(wall.totals) : WallClockPart();
    for (const auto &[kind, state] :
         {std::pair{PROFILER_BLOCKED, state_blocked}, {PROFILER_RUNNABLE, state_runnable}}) {
        if (const uint64_t weight = wall.waits[kind]; weight != 0) {
            const uint64_t length = wall.lengths[kind];
            sample.values = {1, 0, weight};
            sample.values[exact_time] = length == 0 || length == weight ? weight : 0;
            sample.values[wakeups] = state == state_blocked && length != 0 ? weight / length : 0;
            sample.wall = {.state = state, .is_idle = totals.is_idle};
            consume(sample);
        }
    }
    if (wall.totals.thread == 0) {
        // A new thread's first waits are sampled whatever the period, so they must not raise it.
        const uint64_t blocked = wall.waits[PROFILER_BLOCKED];
        if (blocked != wall.lengths[PROFILER_BLOCKED] || blocked == 0 ||
            blocked >= period_.period()) {
            period_.count_sample();
        }
        return;
    }
    consume({.time = sample.time,
             .pid = sample.pid,
             .tid = sample.tid,
             .cgroup_id = sample.cgroup_id,
             .task = sample.task,
             .wall = totals});
}

} // namespace perfattach
