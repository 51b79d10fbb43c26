// SPDX-License-Identifier: MIT
// Samples from our BPF program, on an event that runs on every CPU whatever the filter. Inherited
// events would miss short tasks, each of which starts a full period.
#include "kernel/bpf/support.hpp"
#include "kernel/version.hpp"
#include "process/containers.hpp"
#include "profiler/sources/bpf_programs.hpp"
#include "profiler/sources/periods.hpp"
#include "profiler/sources/source.hpp"

#include <bpf/libbpf.h>

#include <bit>

namespace perfattach {
namespace {

static_assert(PROFILER_MAX_FRAMES == max_chain_frames);

BpfPrograms::Sizes sizes_for(const ProfilerOptions &options) {
    const CpuList online = OnlineCpus(Kernel::real()).list();
    const size_t cpus = cpu_number_limit(Kernel::real());
    const size_t memory = options.memory_for_samples();
    // Enough for the time that a busy machine may keep the collector waiting, if the usual sample
    // has half of the longest stack.
    const uint64_t per_second =
        online.size() * options.expected_hz() * (options.stack_bytes / 2 + 1024);
    const uint64_t wanted = std::max<uint64_t>(std::bit_ceil(per_second / 20), 1 << 20);
    // The ring is mapped twice, and so counts twice as resident memory.
    const size_t ring = Rings::size_within(std::min<uint64_t>({wanted, memory / 2, 1 << 30}));
    const size_t stack =
        std::min<size_t>({options.stack_bytes, ring / 8, memory / 2 / cpus / 8 * 8});
    return {static_cast<uint32_t>(cpus), static_cast<uint32_t>(stack), static_cast<uint32_t>(ring)};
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
    // The kernel gives a program the stacks of a precise event only if the event has them itself.
    for (Encoding &encoding : event.encodings) {
        encoding.attr.sample_type |= encoding.attr.precise_ip != 0 ? PERF_SAMPLE_CALLCHAIN : 0;
    }
    return event;
}

Sample decode(const profiler_sample &raw) {
    const std::span kernel(reinterpret_cast<const uint64_t *>(&raw + 1), raw.kernel_frames);
    const std::span chain(kernel.data() + kernel.size(), raw.user_frames);
    const std::span goroutine(chain.data() + chain.size(), raw.goroutine_frames);
    Sample sample{
        .time = raw.time,
        .period = raw.period,
        .pid = static_cast<pid_t>(raw.pid),
        .tid = static_cast<pid_t>(raw.tid),
        .precise_address = raw.precise_address,
        .kernel = kernel,
        .has_registers = raw.has_registers != 0,
        .cgroup_id = raw.cgroup | (raw.cgroup_is_v1 ? v1_cgroup_mark : 0),
        .image = raw.image,
        .layout = raw.layout,
        .mount_namespace = raw.mount_namespace,
        .comm = {raw.comm, strnlen(raw.comm, sizeof raw.comm)},
    };
    sample.user.chain = chain;
    if (sample.has_registers) {
        sample.user.registers = Registers::from_pt_regs(
            {reinterpret_cast<const uint64_t *>(raw.registers), PROFILER_REGISTERS});
        sample.user.goroutine = {raw.goroutine_left_at, raw.goroutine_record, goroutine};
        sample.user.stack = {
            reinterpret_cast<const std::byte *>(goroutine.data() + goroutine.size()),
            raw.stack_bytes};
        sample.user.red_zone = PROFILER_RED_ZONE;
        sample.user.interrupted = {
            raw.interrupted_at,
            {sample.user.stack.data() + raw.stack_bytes, raw.interrupted_bytes}};
        sample.user.is_copy_full = raw.is_copy_full != 0;
    }
    return sample;
}

class BpfSource : public SampleSource {
public:
    BpfSource(const ProfilerOptions &options, const ProcfsView &view, const Waker &waker)
        : sizes_(sizes_for(options)), fixed_period_(options.set.sample_period),
          clock_period_(options.clock_period), downsampler_(clock_period_),
          chain_limit_(std::min(view.most_chain_frames, max_chain_frames)),
          is_gathered_(needs_own_tuning(options)),
          set_(Kernel::real(), {{event_for_bpf(options)}}, everywhere(options.set)),
          programs_(options, view, sizes_), ring_(nullptr, ring_buffer__free) {
        const StandardStreamsHeld from_libbpfs_epoll;
        ring_.reset(ring_buffer__new(programs_.ring_fd(), receive, this, nullptr));
        if (!ring_) {
            throw system_error(errno, "map the BPF ring buffer");
        }
        waker.watch(programs_.ring_fd());
        set_.attach(0, programs_.sampler_fd(), 0);
        if (!view.is_foreign) {
            changes_.emplace(SetOptions(), options.memory_for_changes(), waker);
        }
    }

    perfattach_source kind() const override { return PERFATTACH_SOURCE_BPF; }
    uint32_t stack_bytes() const override { return sizes_.stack_bytes; }
    size_t memory() const override {
        return 2 * size_t{sizes_.ring_bytes} + sizes_.cpus * sizes_.scratch_bytes();
    }
    std::chrono::milliseconds timeout() const override { return std::chrono::milliseconds(250); }
    Set &set() override { return set_; }
    ChangeFeed *changes() override { return changes_ ? &*changes_ : nullptr; }
    void refresh() override { set_.refresh(); }
    void set_namespaces(std::span<const uint64_t> ids) override { programs_.set_namespaces(ids); }

    void drain(const Sink &sink) override {
        sink_ = &sink;
        drained_ = 0;
        ring_buffer__consume(ring_.get());
    }

    Losses losses() override {
        profiler_state &state = programs_.state();
        // Each CPU is somewhere within a period, which has not been skipped.
        uint64_t fired = set_.info().cpus * std::max({fixed_period_, clock_period_, last_period_});
        for (auto &stripe : state.fired) {
            fired += std::atomic_ref(stripe[0]).load();
        }
        return {std::atomic_ref(state.dropped).load(), fired};
    }

    void shorten_copies(const Sample &sample) override {
        std::atomic_ref(programs_.state().shallow[sample.pid % PROFILER_RECENT])
            .store(sample.image);
    }

private:
    static int receive(void *context, void *data, size_t size) {
        BpfSource &self = *static_cast<BpfSource *>(context);
        Sample sample = decode(*static_cast<const profiler_sample *>(data));
        sample.chain_limit = self.chain_limit_;
        self.last_period_ = self.is_gathered_ ? 0 : sample.period;
        sample.period =
            self.clock_period_ != 0 ? self.downsampler_.weigh(sample.period) : sample.period;
        if (sample.period != 0) {
            (*self.sink_)(sample);
        }
        // libbpf goes on until the ring is empty, which a flood can put off for ever.
        self.drained_ += size;
        return self.drained_ < self.sizes_.ring_bytes ? 0 : -EAGAIN;
    }

    BpfPrograms::Sizes sizes_;
    uint64_t fixed_period_;
    uint64_t clock_period_;
    Downsampler downsampler_;
    size_t chain_limit_;
    bool is_gathered_;
    Set set_;
    BpfPrograms programs_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer *)> ring_;
    std::optional<ChangeFeed> changes_;
    const Sink *sink_ = nullptr;
    size_t drained_ = 0;
    uint64_t last_period_ = 0;
};

} // namespace

std::unique_ptr<SampleSource> open_bpf_source(const ProfilerOptions &options, const ProcfsView &view,
                                              const Waker &waker) {
    if (const auto obstacle = why_no_bpf(Kernel::real())) {
        throw obstacle->within("cannot use the BPF source");
    }
    if (options.event.is_tracing()) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                    "the BPF source cannot sample tracepoints and probes; use the ring source");
    }
    if (options.stack_bytes != 0 && KernelVersion::running().may_hang_on_user_reads()) {
        throw Error(
            EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
            "copying stacks from BPF may hang this kernel, whose version does not show the fix of "
            "6.1.36 and 6.3.10; update it, or use frame pointers only, or the ring source");
    }
    return std::make_unique<BpfSource>(options, view, waker);
}

} // namespace perfattach
