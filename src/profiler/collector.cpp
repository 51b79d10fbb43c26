// SPDX-License-Identifier: MIT
#include "profiler/collector.hpp"

#include "kernel/clock.hpp"
#include "runtimes/capture_need.hpp"

#include <unistd.h>

namespace perfattach {

Collector::Collector(const ProfilerOptions &options, const ProcfsView &view, SampleStream &source,
                     SampleResolver &resolver)
    : options_(options), view_(view), source_(source), resolver_(resolver),
      history_(view.kernel, resolver.budget(), [this] { read_task_records(); }),
      containers_(view.kernel, options.memory_for_cgroups()),
      labels_(options.has_labels() && !view.is_foreign ? own_pid_ : 0) {}

void Collector::begin() {
    read_task_records();
    history_.clear();
    history_.advance_to(monotonic_now());
    // Read the target now, so that even its short-lived children inherit its state.
    if (options_.is_task()) {
        Process &target = history_.process(view_.pid, view_.tid);
        history_.comm(target, view_.tid);
        containers_.locate(target, view_.tid);
        resolver_.prepare(target.image, view_.tid, target.mount_namespace);
    }
}

std::chrono::milliseconds Collector::collect(std::chrono::milliseconds longest) {
    read_task_records();
    const uint64_t began = records_read_until_;
    source_.drain([this](const RawSample &sample) {
        try {
            add(sample);
        } catch (const std::exception &cause) {
            resolver_.lose(cause);
        }
    });
    history_.advance_to(began);
    const auto waited = [&] {
        return std::chrono::milliseconds((began - woke_workers_at_) / (second / 1000));
    };
    if (resolver_.workers().wake(std::exchange(has_new_code_, false) || waited() >= longest)) {
        woke_workers_at_ = began;
    }
    if (std::exchange(wants_capture_, false) && !capture_failure_) {
        try {
            source_.capture_for_runtimes();
        } catch (const Error &error) {
            capture_failure_ = error.within("Python frames and Go labels are missing");
        }
    }
    if (began >= next_eviction_) {
        next_eviction_ = began + second / 2;
        evict_unused();
    }
    return waited();
}

// A runtime may turn out to need its samples soon, once a worker has seen the first.
std::chrono::milliseconds Collector::longest_wait() {
    using namespace std::chrono_literals;
    const bool has_new_jit = records_read_until_ - new_jit_at_ < second / 5;
    return std::min(labels_.longest_wait(), has_new_jit ? 10ms : std::chrono::milliseconds::max());
}

void Collector::read_task_records() {
    records_read_until_ = monotonic_now();
    std::vector<Change> changes = source_.take_changes();
    for (const Change &change : changes) {
        if (change.kind == Change::Kind::cgroup) {
            containers_.note_new(change.cgroup_id, change.extent.path);
        }
    }
    history_.enqueue(std::move(changes));
}

void Collector::evict_unused() {
    history_.evict_unused();
    try {
        source_.refresh();
    } catch (const Error &error) {
        hotplug_failure_ = error.within("some CPUs go unsampled");
    }
}

void Collector::add(const RawSample &sample) {
    if (sample.time > records_read_until_) {
        read_task_records();
    }
    history_.advance_to(sample.time);
    Process &process = process_of(sample);
    if (sample.code_version) {
        give_hints(sample, process);
    }
    if (!is_wanted(sample, process)) {
        return;
    }
    if (sample.wall.role == WallClockPart::Role::totals) {
        add_totals(sample, process);
        return;
    }
    QueuedSample &queued = next_.empty() ? next_.emplace_back() : next_.front();
    queued.clear();
    queued.sample = sample;
    describe_task(sample, process, queued.task);
    has_new_code_ |= std::exchange(process.has_new_code, false);
    queued.regions = process.share_regions();
    if (options_.is_wall()) {
        if (sample.wall.state == state_running) {
            queued.sample.values[wall_time] = sample.values[event_weight];
        }
        extend_exit(sample, process, queued.task);
    }
    for (const std::string &name : sample.kernel_names) {
        queued.named_kernel_code.push_back(
            std::make_shared<Region>(Extent{.limit = 1, .path = name}, 0));
    }
    if (process.has_generated_code && !std::exchange(process.has_sampled_jit, true)) {
        new_jit_at_ = records_read_until_;
    }
    queued.annotations = labels_.labels_of(sample);
    detach(queued.sample, queued.data);
    for (const uint64_t &address : sample.kernel) {
        const bool is_return = &address != sample.kernel.data();
        if (Region *code = history_.kernel_code_at(address - (is_return ? 1 : 0))) {
            queued.kernel_code.push_back(code->shared_from_this());
        }
    }
    std::ranges::sort(queued.kernel_code, {}, [](const auto &code) { return code->start; });
    resolver_.workers().add(process.image, next_);
}

void Collector::give_hints(const RawSample &sample, Process &process) {
    const Image &image = *process.image;
    if (image.has_only_managed_code) {
        source_.shorten_copies(sample);
    }
    if (image.needs_previews) {
        source_.preview_waits(sample);
    }
    // A runtime may run on only some threads, and so be missing from the first stacks.
    constexpr uint32_t enough_stacks = 64;
    if (sample.is_native_only && image.needs_capture) {
        source_.set_native(sample, false);
        wants_capture_ = true;
    } else if (!sample.is_native_only && !image.needs_capture &&
               image.native_stacks >= enough_stacks &&
               std::exchange(process.layout_checked, sample.code_version->layout) !=
                   sample.code_version->layout &&
               std::ranges::none_of(*process.share_regions(), [](const auto &region) {
                   return suggests_capture(region->path);
               })) {
        source_.set_native(sample, true);
    }
}

bool Collector::is_wanted(const RawSample &sample, Process &process) {
    const WallClockPart &wall = sample.wall;
    if (wall.role == WallClockPart::Role::polling ||
        (wall.role != WallClockPart::Role::totals && !options_.keeps(wall.state)) ||
        (wall.is_idle && options_.has(PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS)) ||
        (options_.is_wall() && sample.pid == 0)) {
        return false;
    }
    // Queuing a sample touches new pages, so sampling our own page faults would be a feedback loop.
    // In a wall-clock profile, our threads would outweigh those of a small host.
    const Event &event = options_.event_at(sample.event);
    const bool omits_own_threads =
        options_.is_wall() || event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
        event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN);
    return !omits_own_threads || sample.pid != own_pid_ ||
           !is_library_thread(comm_of(sample, process, sample.tid));
}

void Collector::add_totals(const RawSample &sample, Process &process) {
    Sample totals{.wall = sample.wall};
    describe_task(sample, process, totals.task);
    if (sample.wall.is_last) {
        exits_[sample.tid % exits_.size()] = {sample.tid, sample.time, process.image};
    }
    resolver_.add_totals(totals);
}

// A thread runs on after its last totals, for as long as it takes to free its process's memory.
void Collector::extend_exit(const RawSample &sample, const Process &process, const Task &task) {
    Exit &last = exits_[sample.tid % exits_.size()];
    const uint64_t period = sample.values[event_weight];
    if (last.tid == sample.tid && sample.time - last.time < 3 * period &&
        last.image.lock() == process.image) {
        const uint64_t time = sample.time - std::exchange(last.time, sample.time);
        resolver_.add_totals(
            {.task = task, .wall = {.role = WallClockPart::Role::totals, .times = {time}}});
    }
}

Process &Collector::process_of(const RawSample &sample) {
    Process *process = &history_.process(sample.pid, sample.tid);
    // With no task records, only the samples show an exec or a new mapping.
    const auto before = source_.has_changes() ? std::nullopt : process->code_version;
    const CodeVersion now = sample.code_version.value_or(before.value_or(CodeVersion()));
    const bool is_other_image = before && before->image != now.image;
    if (is_other_image) {
        history_.forget(sample.pid);
        process = &history_.process(sample.pid, sample.tid);
    }
    const bool has_new_layout = before && !is_other_image && before->layout != now.layout;
    // mremap() makes no perf record, so an unknown address means that the maps may be stale.
    const bool is_unknown =
        sample.has_registers()
            ? !process->region_at(sample.user.registers[reg::pc])
            : !sample.user.chain.empty() && !process->region_at(sample.user.chain.front());
    if (has_new_layout || (is_unknown && history_.now() - process->maps_read_at > second / 10)) {
        history_.reread_maps(*process, sample.tid);
    }
    process->code_version = sample.code_version;
    return *process;
}

void Collector::update_container(const RawSample &sample, Process &process) {
    // A process that enters a container changes both its cgroup and its namespace.
    const bool has_moved = sample.cgroup_id && sample.cgroup_id != process.cgroup_id;
    if (sample.task) {
        process.mount_namespace = sample.task->mount_namespace.value_or(process.mount_namespace);
    } else if (sample.pid != 0 &&
               history_.now() - process.container_read_at > (has_moved ? second / 100 : second)) {
        process.container_read_at = history_.now();
        containers_.locate(process, sample.tid);
    }
    process.cgroup_id = sample.cgroup_id.value_or(process.cgroup_id);
}

// `tid` is the thread whose name is wanted.
std::string_view Collector::comm_of(const RawSample &sample, Process &process, pid_t tid) {
    const std::string_view own = sample.task ? sample.task->comm : "";
    if (sample.pid != 0 && (!sample.task || tid != sample.tid)) {
        const std::string &known = history_.comm(process, tid);
        return known.empty() ? own : known;
    }
    const bool is_idle =
        !sample.task && view_.pid_namespace == 0 && options_.has(PERFATTACH_PROFILE_IDLE);
    return is_idle ? "swapper" : own;
}

void Collector::describe_task(const RawSample &sample, Process &process, Task &task) {
    update_container(sample, process);
    const bool merges = options_.has(PERFATTACH_PROFILE_NO_THREADS);
    task.pid = sample.pid;
    task.tid = merges ? 0 : sample.tid;
    task.mount_namespace = process.mount_namespace;
    task.cgroup_id = process.cgroup_id;
    task.comm = comm_of(sample, process, merges ? sample.pid : sample.tid);
    task.executable = process.executable;
    task.cgroup = containers_.path(process.cgroup_id, sample.tid);
}

std::vector<Error> Collector::take_notes() {
    std::vector<Error> notes;
    if (history_.take_loss()) {
        notes.push_back(
            Error(ENOBUFS, PERFATTACH_REASON_GAP,
                  "code was mapped faster than it could be followed, so frames that were "
                  "sampled meanwhile may lack names"));
    }
    if (hotplug_failure_) {
        notes.push_back(*std::exchange(hotplug_failure_, std::nullopt));
    }
    if (capture_failure_) {
        notes.push_back(*std::exchange(capture_failure_, std::nullopt));
    }
    return notes;
}

} // namespace perfattach
