// SPDX-License-Identifier: MIT
#include "profiler/collector.hpp"

#include "kernel/clock.hpp"

#include <unistd.h>

namespace perfattach {

Collector::Collector(const ProfilerOptions &options, const ProcfsView &view, SampleSource &source,
                     SampleResolver &resolver)
    : options_(options), view_(view), source_(source), resolver_(resolver),
      history_(view.kernel, resolver.budget(), [this] { read_task_records(); }),
      containers_(view.kernel, options.memory_for_cgroups()) {}

void Collector::begin() {
    read_task_records();
    history_.clear();
    history_.advance_to(monotonic_now());
    // Its children then start from a copy, however briefly they live.
    if (options_.is_task()) {
        Process &target = history_.process(view_.pid, view_.tid);
        history_.comm(target, view_.tid);
        containers_.locate(target, view_.tid);
        resolver_.note_root(target.image, view_.tid, target.mount_namespace);
    }
}

void Collector::collect() {
    read_task_records();
    const uint64_t began = records_read_until_;
    source_.drain([this](const Sample &sample) {
        try {
            add(sample);
        } catch (const std::exception &cause) {
            resolver_.lose(cause);
        }
    });
    history_.advance_to(began);
    resolver_.workers().wake();
    if (began >= next_eviction_) {
        next_eviction_ = began + second / 2;
        evict_unused();
    }
}

void Collector::read_task_records() {
    records_read_until_ = monotonic_now();
    if (ChangeFeed *feed = source_.changes()) {
        std::vector<Change> changes = feed->take();
        for (const Change &change : changes) {
            if (change.kind == Change::Kind::cgroup) {
                containers_.note_new(change.cgroup_id, change.extent.path);
            }
        }
        history_.expect(std::move(changes));
    }
}

void Collector::evict_unused() {
    history_.sweep();
    try {
        if (ChangeFeed *feed = source_.changes()) {
            feed->rings().refresh();
        }
        source_.refresh();
    } catch (const Error &error) {
        hotplug_failure_ = error.within("a CPU that came online goes unsampled");
    }
}

void Collector::add(const Sample &sample) {
    if (sample.time > records_read_until_) {
        read_task_records();
    }
    history_.advance_to(sample.time);
    Process &process = process_of(sample);
    if (process.image->is_pure_go) {
        source_.shorten_copies(sample);
    }
    QueuedSample queued{sample, {}, describe_task(sample, process), process.share_regions()};
    if (is_caused_by_sampling(queued.task)) {
        return;
    }
    queued.data = detach(queued.sample);
    for (const uint64_t &address : sample.kernel) {
        const bool is_return = &address != sample.kernel.data();
        if (Region *code = history_.kernel_code_at(address - (is_return ? 1 : 0))) {
            queued.kernel_code.push_back(code->shared_from_this());
        }
    }
    std::ranges::sort(queued.kernel_code, {}, [](const auto &code) { return code->start; });
    resolver_.workers().add(process.image, std::move(queued));
}

// Each sample that is queued touches new pages, so our own faults would feed themselves.
bool Collector::is_caused_by_sampling(const StackTable::Task &task) const {
    return (options_.event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
            options_.event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN)) &&
           task.comm.starts_with("perfattach-") && task.pid == getpid();
}

Process &Collector::process_of(const Sample &sample) {
    const bool has_task_records = source_.changes() != nullptr;
    Process *process = &history_.process(sample.pid, sample.tid);
    if (!has_task_records && process->image_id != 0 && process->image_id != sample.image) {
        history_.forget(sample.pid);
        process = &history_.process(sample.pid, sample.tid);
    }
    // Perf has no record for mremap, for one.
    const bool is_lost =
        !sample.user.chain.empty() && !process->region_at(sample.user.chain.front());
    const bool has_changed =
        !has_task_records && process->image_id != 0 && process->layout != sample.layout;
    if (has_changed || (is_lost && history_.now() - process->maps_read_at > second / 10)) {
        history_.reread_maps(*process, sample.tid);
    }
    process->image_id = sample.image;
    process->layout = sample.layout;
    return *process;
}

StackTable::Task Collector::describe_task(const Sample &sample, Process &process) {
    const bool is_from_bpf = sample.image != 0;
    if (is_from_bpf) {
        // A task gives up its namespaces before its last moments in the kernel.
        process.mount_namespace = sample.mount_namespace != 0 || sample.pid == 0
                                      ? sample.mount_namespace
                                      : process.mount_namespace;
    }
    // A process that enters a container changes both its cgroup and its namespace.
    const bool has_moved = sample.cgroup_id != 0 && sample.cgroup_id != process.cgroup_id;
    if (sample.pid != 0 && !is_from_bpf &&
        history_.now() - process.container_read_at > (has_moved ? second / 100 : second)) {
        process.container_read_at = history_.now();
        containers_.locate(process, sample.tid);
    }
    process.cgroup_id = sample.cgroup_id != 0 ? sample.cgroup_id : process.cgroup_id;
    const bool merges = options_.has(PERFATTACH_PROFILE_NO_THREADS);
    StackTable::Task task;
    task.pid = sample.pid;
    task.tid = merges ? 0 : sample.tid;
    task.mount_namespace = process.mount_namespace;
    task.cgroup_id = process.cgroup_id;
    task.cgroup = containers_.path(process.cgroup_id, sample.tid);
    task.executable = process.executable;
    task.comm = sample.comm;
    if (sample.pid != 0 && (!is_from_bpf || (merges && sample.tid != sample.pid))) {
        const std::string &comm = history_.comm(process, merges ? sample.pid : sample.tid);
        task.comm = comm.empty() ? task.comm : comm;
    } else if (!is_from_bpf && view_.pid_namespace == 0 && options_.has(PERFATTACH_PROFILE_IDLE)) {
        task.comm = "swapper";
    }
    return task;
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
    return notes;
}

} // namespace perfattach
