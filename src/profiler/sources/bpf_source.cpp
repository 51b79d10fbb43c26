// SPDX-License-Identifier: MIT
// Samples from our BPF program, on an event that runs on every CPU whatever the filter. Inherited
// events would miss short tasks, each of which starts a full period.
#include "kernel/bpf/ring_reader.hpp"
#include "kernel/bpf/support.hpp"
#include "kernel/version.hpp"
#include "process/containers.hpp"
#include "profiler/sources/bpf_programs.hpp"
#include "profiler/sources/bpf_waits.hpp"
#include "profiler/sources/descriptors.hpp"
#include "profiler/sources/periods.hpp"
#include "profiler/sources/source.hpp"

#include <bit>

namespace perfattach {
namespace {

static_assert(PROFILER_MAX_FRAMES == max_chain_frames);

constexpr uint64_t copies_in_ring = 8; // at least

BpfPrograms::Sizes sizes_for(const Kernel &kernel, const ProfilerOptions &options) {
    const CpuList online = OnlineCpus(kernel).list();
    const size_t cpus = cpu_number_limit(kernel);
    const size_t memory = options.memory_for_samples();
    // Enough for the time that a busy machine may delay the collector, if the average sample has
    // half the maximum stack copy.
    const uint64_t waits =
        options.is_wall() ? 4 * WaitPeriod(options, online.size()).samples_per_second() : 0;
    uint64_t hz = 0;
    for (const ProfilerOptions &of_one : options.by_event(kernel)) {
        hz += of_one.expected_hz();
    }
    const uint64_t per_second = (online.size() * hz + waits) * (options.stack_bytes / 2 + 1024);
    const uint64_t wanted = std::bit_ceil(
        std::max<uint64_t>({per_second / 20, copies_in_ring * options.stack_bytes, 1 << 20}));
    // The other half is for building samples.
    const size_t ring = Rings::size_within(std::min<uint64_t>({wanted, memory / 2, 1 << 30}));
    const size_t slots = options.is_wall() ? 2 * cpus : cpus;
    const size_t stack =
        std::min<size_t>({options.stack_bytes, ring / copies_in_ring, memory / 2 / slots / 8 * 8});
    constexpr size_t most_tasks = 4 << 20; // the kernel's limit
    const size_t threads =
        std::min(options.memory_for_threads() / BpfWaits::thread_memory, most_tasks);
    return {static_cast<uint32_t>(cpus), static_cast<uint32_t>(stack), static_cast<uint32_t>(ring),
            static_cast<uint32_t>(threads)};
}

SetOptions everywhere(SetOptions options) {
    return {.cpus = std::move(options.cpus),
            .sample_hz = options.sample_hz,
            .sample_period = options.sample_period,
            .is_embedded = true};
}

Event event_for_bpf(const ProfilerOptions &options) {
    const uint64_t period = needs_own_tuning(options) ? 1 : drifting(options.clock_period);
    Event event = period != 0 ? with_period(options.event, period) : options.event;
    // For a precise event, a BPF program can get stacks only if the event samples callchains.
    for (Encoding &encoding : event.encodings) {
        encoding.attr.sample_type |= encoding.attr.precise_ip != 0 ? PERF_SAMPLE_CALLCHAIN : 0;
    }
    return event;
}

std::vector<EventGroup> events_for_bpf(const Kernel &kernel, const ProfilerOptions &options) {
    std::vector<EventGroup> groups;
    for (const ProfilerOptions &of_one : options.by_event(kernel)) {
        groups.push_back({event_for_bpf(of_one)});
    }
    return groups;
}

std::optional<uint64_t> unless_zero(uint64_t number) {
    return number != 0 ? std::optional(number) : std::nullopt;
}

RawSample decode(const profiler_task &raw) {
    // A task outside our pid namespace has pid 0. If it has no mount namespace either, report 0, so
    // that it does not get that of another task with pid 0.
    const bool has_namespace = raw.mount_namespace != 0 || raw.pid == 0;
    return {
        .time = raw.time,
        .pid = static_cast<pid_t>(raw.pid),
        .tid = static_cast<pid_t>(raw.tid),
        .cgroup_id = unless_zero(raw.cgroup | (raw.cgroup_is_v1 ? v1_cgroup_mark : 0)),
        .task =
            TaskState{{raw.comm, strnlen(raw.comm, sizeof raw.comm)},
                      has_namespace ? std::optional<uint64_t>(raw.mount_namespace) : std::nullopt},
        .code_version = CodeVersion{raw.image, raw.layout},
    };
}

// The sample's values are left for the caller to set.
RawSample decode(const profiler_sample &raw) {
    const std::span labels(reinterpret_cast<const uint64_t *>(&raw + 1), raw.label_bytes / 8);
    const std::span kernel(labels.data() + labels.size(), raw.kernel_frames);
    const std::span chain(kernel.data() + kernel.size(), raw.user_frames);
    const std::span managed(chain.data() + chain.size(), raw.managed_frames);
    RawSample sample = decode(raw.task);
    sample.runtime_labels = labels;
    sample.is_native_only = raw.is_native_only != 0;
    sample.kernel = kernel;
    sample.precise_address = unless_zero(raw.precise_address);
    sample.user.chain = chain;
    if (raw.has_registers) {
        sample.user.registers = Registers::from_pt_regs(
            {reinterpret_cast<const uint64_t *>(raw.registers), PROFILER_REGISTERS});
        sample.user.managed = {raw.managed_left_at, raw.managed_record, managed};
        sample.user.stack = {reinterpret_cast<const std::byte *>(managed.data() + managed.size()),
                             raw.stack_bytes};
        sample.user.red_zone = PROFILER_RED_ZONE;
        sample.user.interrupted = {
            raw.interrupted_at,
            {sample.user.stack.data() + raw.stack_bytes, raw.interrupted_bytes}};
        sample.user.is_copy_full = raw.is_copy_full != 0;
        const size_t stack_words = (raw.stack_bytes + raw.interrupted_bytes + 7) / 8;
        sample.runtime_frames = {managed.data() + managed.size() + stack_words,
                                 raw.cpython_bytes / 8};
    }
    return sample;
}

class BpfSource : public SampleSource {
public:
    BpfSource(const Kernel &kernel, const ProfilerOptions &options, const ProcfsView &view,
              const Waker &waker)
        : sizes_(sizes_for(kernel, options)), wanted_copy_(options.stack_bytes),
          fixed_period_(options.set.sample_period), clock_period_(options.clock_period),
          chain_limit_(std::min(view.most_chain_frames, max_chain_frames)),
          is_gathered_(needs_own_tuning(options)),
          set_(kernel, events_for_bpf(kernel, options), everywhere(options.set)),
          programs_(kernel, options, view, sizes_),
          ring_(programs_.ring_fd(), sizes_.ring_bytes, sizes_.scratch_bytes()) {
        waker.watch(programs_.ring_fd());
        if (options.is_wall()) {
            waits_.emplace(kernel, options, programs_, sizes_,
                           WaitPeriod(options, set_.info().cpus));
        }
        for (const ProfilerOptions &of_one : options.by_event(kernel)) {
            downsamplers_.emplace_back(of_one.clock_period);
        }
        attached_.assign(downsamplers_.size(), -1);
        attach_samplers();
        if (!view.is_foreign) {
            changes_.emplace(kernel, SetOptions(), options.memory_for_changes(), waker);
        }
    }

    perfattach_source kind() const override { return PERFATTACH_SOURCE_BPF; }
    uint32_t stack_bytes() const override { return sizes_.stack_bytes; }
    std::optional<Error> why_copy_is_short() const override {
        if (sizes_.stack_bytes == wanted_copy_) {
            return std::nullopt;
        }
        const uint64_t half = std::max(std::bit_ceil(copies_in_ring * wanted_copy_),
                                       uint64_t{sizes_.scratch_slots()} * wanted_copy_);
        return short_copy(sizes_.stack_bytes, budget_remedy(2 * half));
    }
    size_t memory() const override {
        return ring_.memory() +
               (sizes_.scratch_slots() + (waits_ ? 1 : 0)) * sizes_.scratch_bytes();
    }
    std::chrono::milliseconds longest_wait() const override {
        return std::chrono::milliseconds(250);
    }
    Set &set() override { return set_; }
    ChangeFeed *change_feed() override { return changes_ ? &*changes_ : nullptr; }
    WaitSource *waits() override { return waits_ ? &*waits_ : nullptr; }
    std::shared_ptr<profiler_hints> hints() override { return programs_.map_hints(); }
    void refresh() override {
        if (changes_) {
            changes_->rings().refresh();
        }
        set_.refresh();
        attach_samplers();
    }
    void set_namespaces(std::span<const uint64_t> ids) override { programs_.set_namespaces(ids); }

    void drain(const Consumer &consume) override {
        consume_ = &consume;
        drain_ring();
        if (!waits_) {
            return;
        }
        while (const auto last = waits_->take_exit()) {
            pass_on(*last);
        }
        waits_->poll([&](const profiler_sample &visited) {
            visited_ = &visited;
            drain_ring();
            pass_on_visited(UINT64_MAX);
        });
    }

    Losses losses() override {
        profiler_state &state = programs_.state();
        // Each CPU is partway through a period, whose events must not count as unsampled.
        uint64_t fired = set_.info().cpus * std::max({fixed_period_, clock_period_, last_period_});
        for (auto &stripe : state.fired) {
            fired += std::atomic_ref(stripe[0]).load();
        }
        return {std::atomic_ref(state.dropped).load(), fired};
    }

    void shorten_copies(const RawSample &sample) override {
        std::atomic_ref(programs_.state().shallow[sample.pid % PROFILER_RECENT])
            .store(sample.code_version->image);
    }

    void preview_waits(const RawSample &sample) override {
        if (waits_) {
            waits_->preview(sample);
        }
    }

    void set_native(const RawSample &sample, bool is_native) override {
        const CodeVersion &code = *sample.code_version;
        std::atomic_ref(programs_.state().native[sample.pid % PROFILER_RECENT])
            .store(is_native ? code.image + code.layout : 0);
    }

    void capture_for_runtimes() override {
        if (programs_.is_native_only() && !full_sampler_) {
            // An attach would fail for what fails here, and leave its event without a program.
            set_.refresh();
            full_sampler_ = programs_.load_full_sampler();
            attach_samplers();
        }
    }

private:
    // After a failure, the next refresh goes on. What an event misses meanwhile is `unsampled`.
    void attach_samplers() {
        const int wanted = full_sampler_ ? full_sampler_.get() : programs_.sampler_fd();
        for (size_t index = 0; index < attached_.size(); index++) {
            if (attached_[index] != wanted && attached_[index] != -1) {
                set_.detach(index);
                attached_[index] = -1;
            }
            if (attached_[index] == -1) {
                set_.attach(index, wanted, index);
                attached_[index] = wanted;
            }
        }
    }

    void drain_ring() {
        ring_.drain([this](std::span<const std::byte> record) {
            if (record.size() == sizeof(profiler_exit)) {
                pass_on(*reinterpret_cast<const profiler_exit *>(record.data()));
            } else {
                const auto &raw = *reinterpret_cast<const profiler_sample *>(record.data());
                pass_on_visited(raw.task.time);
                pass_on(raw);
            }
        });
    }

    // The iterator's record takes its place in time among the ring's.
    void pass_on_visited(uint64_t before) noexcept {
        if (visited_ && visited_->task.time <= before) {
            pass_on(*std::exchange(visited_, nullptr));
        }
    }

    void pass_on(const profiler_wall &wall, const RawSample &sample) noexcept {
        try {
            if (waits_) {
                waits_->pass_on(wall, sample, *consume_);
            }
        } catch (const std::bad_alloc &) {
            std::atomic_ref(programs_.state().dropped)++;
        }
    }

    void pass_on(const profiler_exit &last) noexcept {
        // A thread's earlier reading must not come after its last.
        const bool is_visited = visited_ && visited_->wall.totals.thread == last.totals.thread;
        pass_on_visited(is_visited ? UINT64_MAX : last.task.time);
        pass_on({.totals = last.totals}, decode(last.task));
    }

    void pass_on(const profiler_sample &raw) noexcept {
        RawSample sample = decode(raw);
        sample.chain_limit = chain_limit_;
        if (raw.is_preview != 0) {
            sample.wall = {.role = WallClockPart::Role::preview, .state = state_blocked};
            // Otherwise the thread ran while its stack was copied.
            if (raw.wall.waits[PROFILER_BLOCKED] != 0) {
                (*consume_)(sample);
            }
            return;
        }
        if (waits_ && raw.period == 0) {
            pass_on(raw.wall, sample);
            return;
        }
        last_period_ = raw.event == 0 && !is_gathered_ ? raw.period : last_period_;
        if (const uint64_t weight = downsamplers_[raw.event].weigh(raw.period); weight != 0) {
            sample.event = raw.event;
            sample.values = {1, weight};
            (*consume_)(sample);
        }
    }

    BpfPrograms::Sizes sizes_;
    uint32_t wanted_copy_;
    uint64_t fixed_period_;
    uint64_t clock_period_;
    std::vector<Downsampler> downsamplers_; // by event; only a clock's drops any
    size_t chain_limit_;
    bool is_gathered_;
    Set set_;
    BpfPrograms programs_;
    Fd full_sampler_;           // if it was loaded later
    std::vector<int> attached_; // by event: its program, or -1
    BpfRingReader ring_;
    std::optional<ChangeFeed> changes_;
    std::optional<BpfWaits> waits_;
    const profiler_sample *visited_ = nullptr;
    const Consumer *consume_ = nullptr;
    uint64_t last_period_ = 0;
};

} // namespace

std::unique_ptr<SampleSource> open_bpf_source(const SourceContext &context) {
    const ProfilerOptions &options = context.options;
    if (const auto obstacle = why_no_bpf(context.kernel)) {
        throw obstacle->within("cannot use the BPF source");
    }
    if (options.event.is_tracing() ||
        std::ranges::any_of(options.other_events, &Event::is_tracing)) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                    "the BPF source cannot sample tracepoints and probes; use the ring source");
    }
    if (options.stack_bytes != 0 && KernelVersion::running().may_hang_on_user_reads()) {
        throw Error(
            EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
            "copying stacks from BPF may hang this kernel, whose version does not show the fix of "
            "6.1.36 and 6.3.10; update it, or use frame pointers only, or the ring source");
    }
    if (options.is_wall()) {
        BpfWaits::check_kernel(context.kernel);
    }
    const Kernel &kernel = context.kernel;
    // Each event has a link. The maps and programs take the most while they are being loaded.
    constexpr size_t for_loading = 40;
    const size_t need = (2 * Set::descriptors_needed(kernel, events_for_bpf(kernel, options),
                                                     everywhere(options.set))) +
                        (context.view.is_foreign ? 0 : descriptors_for_task_records(kernel, {})) +
                        for_loading;
    return open_within_descriptors(kernel, need, 0, [&] {
        return std::make_unique<BpfSource>(kernel, options, context.view, context.waker);
    });
}

} // namespace perfattach
