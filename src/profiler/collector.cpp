// SPDX-License-Identifier: MIT
#include "profiler/collector.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"

namespace perfattach {
namespace {

// A process's code, whose files are opened as the unwinder comes upon them.
class SampledCode final : public CodeMap {
public:
    SampledCode(Modules &modules, Process &process, const Sample &sample)
        : modules_(modules), process_(process), sample_(sample) {}

    Region *region_at(uint64_t address) {
        if (last_ && address >= last_->start && address < last_->limit) {
            return last_;
        }
        last_ = process_.region_at(address);
        if (last_) {
            modules_.resolve(*last_, process_, sample_.tid, sample_.time);
        }
        return last_;
    }

    std::optional<Code> find(uint64_t address) override {
        Region *region = region_at(address);
        if (!region) {
            return std::nullopt;
        }
        const auto own_address =
            region->module ? region->module->binary->address_of(region->offset_of(address))
                           : std::nullopt;
        return own_address ? Code{&region->module->rules, *own_address} : Code{};
    }

private:
    Modules &modules_;
    Process &process_;
    const Sample &sample_;
    Region *last_ = nullptr;
};

} // namespace

Collector::Collector(const ProfilerOptions &options, const Viewpoint &view, SampleSource &source)
    : options_(options), view_(view), source_(source),
      history_(view.kernel, options.memory_for_history()),
      modules_(view.kernel, options.memory_for_rules()), containers_(view.kernel) {}

void Collector::begin() {
    hear_changes();
    history_.clear();
    history_.advance_to(monotonic_now());
    // Its children then start from a copy, however briefly they live.
    if (options_.is_task()) {
        Process &target = history_.process(view_.pid, view_.tid);
        history_.comm(target, view_.tid);
        containers_.locate(target, view_.tid);
        modules_.note_root(target, view_.tid, history_.now());
    }
}

void Collector::collect() {
    hear_changes();
    const uint64_t began = heard_until_;
    source_.drain([this](const Sample &sample) {
        try {
            add(sample);
        } catch (const std::exception &) {
            table_.lose(1);
        }
    });
    history_.advance_to(began);
    if (began >= next_tidy_) {
        next_tidy_ = began + second / 2;
        tidy();
    }
    table_.fit(room_for_table());
}

void Collector::rest() {
    history_.clear();
    modules_.sweep(UINT64_MAX);
}

void Collector::hear_changes() {
    heard_until_ = monotonic_now();
    if (ChangeFeed *feed = source_.changes()) {
        history_.expect(feed->take());
    }
}

void Collector::tidy() {
    history_.sweep();
    modules_.sweep(history_.now());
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
    if (sample.time > heard_until_) {
        hear_changes();
    }
    history_.advance_to(sample.time);
    Process &process = process_of(sample);
    describe_task(sample, process);
    frames_.clear();
    for (const uint64_t address : sample.kernel) {
        const bool is_return = !frames_.empty();
        frames_.push_back(
            {history_.kernel_code_at(address - (is_return ? 1 : 0)), address, is_return, true});
    }
    const perfattach_stack_end end = add_user_frames(sample, process);
    table_.add(task_, frames_, end, sample.period, room_for_table());
}

Process &Collector::process_of(const Sample &sample) {
    const bool hears_changes = source_.changes() != nullptr;
    Process *process = &history_.process(sample.pid, sample.tid);
    if (!hears_changes && process->image != 0 && process->image != sample.image) {
        history_.forget(sample.pid);
        process = &history_.process(sample.pid, sample.tid);
    }
    // Perf has no record for mremap, for one.
    const bool is_lost =
        !sample.user.chain.empty() && !process->region_at(sample.user.chain.front());
    const bool has_changed =
        !hears_changes && process->image != 0 && process->layout != sample.layout;
    if (has_changed || (is_lost && history_.now() - process->maps_read_at > second / 10)) {
        history_.reread_maps(*process, sample.tid);
    }
    process->image = sample.image;
    process->layout = sample.layout;
    return *process;
}

void Collector::describe_task(const Sample &sample, Process &process) {
    const bool is_from_bpf = sample.image != 0;
    if (is_from_bpf) {
        // A task gives up its namespaces before its last moments in the kernel.
        process.mount_namespace = sample.mount_namespace != 0 || sample.pid == 0
                                      ? sample.mount_namespace
                                      : process.mount_namespace;
    }
    // A process that enters a container changes both its cgroup and its namespace.
    const bool has_moved = sample.cgroup_id != 0 && sample.cgroup_id != process.cgroup_id;
    if (sample.pid != 0 &&
        history_.now() - process.container_read_at > (has_moved ? second / 100 : second)) {
        process.container_read_at = history_.now();
        if (!is_from_bpf) {
            containers_.locate(process, sample.tid);
        }
        modules_.note_root(process, sample.tid, history_.now());
    }
    process.cgroup_id = sample.cgroup_id != 0 ? sample.cgroup_id : process.cgroup_id;
    const bool merges = options_.has(PERFATTACH_PROFILE_NO_THREADS);
    task_.pid = sample.pid;
    task_.tid = merges ? 0 : sample.tid;
    task_.mount_namespace = process.mount_namespace;
    task_.cgroup_id = process.cgroup_id;
    task_.cgroup = containers_.path(process.cgroup_id, sample.tid);
    task_.executable = process.executable;
    task_.comm = sample.comm;
    if (sample.pid != 0 && (!is_from_bpf || (merges && sample.tid != sample.pid))) {
        const std::string &comm = history_.comm(process, merges ? sample.pid : sample.tid);
        task_.comm = comm.empty() ? task_.comm : comm;
    } else if (!is_from_bpf && view_.pid_namespace == 0 && options_.has(PERFATTACH_PROFILE_IDLE)) {
        task_.comm = "swapper";
    }
}

perfattach_stack_end Collector::add_user_frames(const Sample &sample, Process &process) {
    if (sample.user.chain.empty() && !sample.has_registers) {
        return PERFATTACH_STACK_NO_USER;
    }
    SampledCode code(modules_, process, sample);
    const perfattach_stack_end end =
        sample.has_registers
            ? unwind(sample.user, code, raw_frames_)
            : frame_pointer_stack(sample.user.chain, sample.chain_limit, code, raw_frames_);
    for (const RawFrame &frame : raw_frames_) {
        frames_.push_back({code.region_at(frame.address - (frame.is_return ? 1 : 0)), frame.address,
                           frame.is_return, false});
    }
    if (sample.has_registers && process.is_pure_go()) {
        source_.copy_little_of(sample);
    }
    return end;
}

StackTable Collector::take_table() {
    table_.detach_regions();
    return std::exchange(table_, {});
}

std::vector<Error> Collector::take_notes() {
    std::vector<Error> notes;
    if (const std::set<std::string> missing = modules_.take_missing(); !missing.empty()) {
        notes.push_back(
            Error(ENOENT, PERFATTACH_REASON_NO_TARGET,
                  "frames in {}{} lack names: the file was gone, unreadable, or one too "
                  "many for the descriptor limit; CAP_SYS_ADMIN reaches deleted files",
                  quote(*missing.begin()), missing.size() > 1 ? " and other files" : ""));
    }
    if (history_.take_loss()) {
        notes.push_back(Error(ENOBUFS, PERFATTACH_REASON_GAP,
                              "processes started faster than they could be followed, so some "
                              "short-lived ones lack names; raise the memory budget"));
    }
    if (hotplug_failure_) {
        notes.push_back(*std::exchange(hotplug_failure_, std::nullopt));
    }
    return notes;
}

size_t Collector::room_for_table() const {
    return options_.memory - std::min(options_.memory, memory_besides_table());
}

size_t Collector::memory_besides_table() const {
    ChangeFeed *feed = source_.changes();
    return source_.memory() + (feed ? feed->rings().memory() : 0) + history_.memory() +
           modules_.memory();
}

} // namespace perfattach
