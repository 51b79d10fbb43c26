// SPDX-License-Identifier: MIT
#include "profiler/profiler.hpp"

#include "base/count_sum.hpp"
#include "base/text.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "profile/wall_filter.hpp"
#include "profiler/multiplexing.hpp"
#include "profiler/sinks/stack_table.hpp"
#include "profiler/title.hpp"

namespace perfattach {
namespace {

// By the profiler's events. In the ring source each may be several of the set's, which differ only
// in their periods.
std::vector<perf_set_event> events_of(SampleSource &source) {
    std::vector<perf_set_event> in_set(source.set().info().events);
    OutArray out(in_set.data(), in_set.size(), sizeof(perf_set_event));
    source.set().describe_events(out);
    std::vector<perf_set_event> events;
    for (size_t index = 0; index < in_set.size(); index++) {
        if (source.event_of(index) == events.size()) {
            events.push_back(in_set[index]);
        }
    }
    return events;
}

std::vector<perf_set_count> counts_of(SampleSource &source) {
    std::vector<perf_set_count> counts(source.set().info().events);
    OutArray out(counts.data(), counts.size(), sizeof(perf_set_count));
    source.set().read<Rows::totals, since_reset>(PERF_SET_ALL_GROUPS, out);
    std::vector<perf_set_count> sums(source.event_of(counts.size() - 1) + 1);
    for (const perf_set_count &count : counts) {
        add_count(sums[source.event_of(count.event)], count);
    }
    return sums;
}

// A set leaves out an event that needs kernel mode, as long as it has another.
void require_all_events(Set &set) {
    for (size_t index = 0; index < set.info().events; index++) {
        if (const std::optional<Error> &why = set.event(index).unsupported) {
            throw why->on_event(-1);
        }
    }
}

Error kernel_mode_refusal(bool is_wall) {
    return {EACCES, PERFATTACH_REASON_PERMISSION,
            "{}; set kernel.perf_event_paranoid=1 or grant CAP_PERFMON",
            is_wall ? "time running in the kernel has no stacks"
                    : "what happens in the kernel is left out"};
}

void check_wall_is_possible(const ProcfsView &view) {
    if (view.is_foreign) {
        throw not_honoured("a wall-clock profile cannot use the procfs of another pid namespace, "
                           "whose sleeping threads it cannot visit; run in that namespace");
    }
    if (!exists(view.kernel.proc("thread-self/schedstat"))) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
                    "a wall-clock profile needs the scheduler's totals for each thread; use a "
                    "kernel built with CONFIG_SCHED_INFO");
    }
}

SinkFactory sinks_for(const ProfilerOptions &options) {
    return [keeps_times = options.has(PERFATTACH_PROFILER_OPT_TIMELINE),
            others = options.other_events.size()](Budget &budget) {
        return std::make_unique<StackTable>(budget, keeps_times, others);
    };
}

// Returns how far `total` has grown beyond `reported`, and updates `reported`.
uint64_t unreported_part(uint64_t total, uint64_t &reported) {
    const uint64_t before = std::exchange(reported, std::max(reported, total));
    return reported - before;
}

} // namespace

Profiler::Profiler(const Kernel &kernel, ProfilerOptions options)
    : options_(std::move(options)), view_(ProcfsView::open(kernel, options_)),
      title_(title_of(options_, view_)), source_(open_source(kernel)),
      resolver_(new SampleResolver(options_, view_.kernel, buffer_memory(), sinks_for(options_),
                                   source_->hints())),
      collector_(options_, view_, *source_, *resolver_), kernel_symbols_(view_.kernel) {
    require_all_events(source_->set());
    if (options_.has(PERFATTACH_PROFILE_KERNEL_ONLY) && drops_kernel_mode()) {
        throw kernel_mode_refusal(false).within("cannot take kernel stacks only");
    }
    thread_.emplace("perfattach-prof", [this] { run(); });
}

Profiler::~Profiler() {
    if (fork_guard_.is_ours()) {
        const std::lock_guard lock(collecting_);
        is_closing_ = true;
        waker_.wake();
    }
}

std::unique_ptr<SampleSource> Profiler::open_source(const Kernel &kernel) {
    if (options_.is_wall()) {
        check_wall_is_possible(view_);
    }
    const SourceContext context{kernel, options_, view_, waker_};
    const bool needs_bpf =
        options_.source == PERFATTACH_SOURCE_BPF || options_.is_by_namespace() || view_.is_foreign;
    // libbpf may hold all of the kernel's BTF in memory while it loads a program.
    constexpr size_t memory_to_load = 16 << 20;
    if (options_.source != PERFATTACH_SOURCE_RING &&
        (needs_bpf || options_.memory >= memory_to_load)) {
        try {
            return open_bpf_source(context);
        } catch (const Error &error) {
            if (needs_bpf) {
                throw;
            }
            why_not_bpf_ = error;
        }
    }
    return open_ring_source(context);
}

size_t Profiler::buffer_memory() {
    ChangeFeed *feed = source_->change_feed();
    return source_->memory() + (feed ? feed->rings().memory() : 0);
}

void Profiler::run() {
    const std::chrono::milliseconds period(1000 / options_.expected_hz());
    std::chrono::milliseconds longest{};
    for (std::optional<std::chrono::milliseconds> timeout;; waker_.wait(timeout)) {
        const Lock work(fork_guard_, collecting_);
        if (is_closing_) {
            return;
        }
        timeout.reset();
        if (!clock_.is_running()) {
            continue;
        }
        std::chrono::milliseconds waited{};
        try {
            waited = collector_.collect(longest);
        } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
            // Out of memory. The samples wait in the kernel's buffer, which counts what it loses.
        }
        longest = std::min(
            {source_->longest_wait(), resolver_->longest_wait(period), collector_.longest_wait()});
        timeout = longest - std::min(longest, waited);
    }
}

void Profiler::start() {
    const Lock work(fork_guard_, collecting_);
    // A stop that failed may still have stopped the events.
    if (clock_.is_running()) {
        start_events();
        return;
    }
    if (ChangeFeed *feed = source_->change_feed()) {
        feed->rings().set().start();
    }
    source_->refresh();
    collector_.begin();
    clock_.start(start_source());
    resolver_->set_running(true);
    waker_.wake();
}

// A wall-clock profile of waits alone needs no CPU samples.
void Profiler::start_events() {
    if (options_.keeps(state_running)) {
        source_->set().start();
    }
}

// Returns the time of the start.
uint64_t Profiler::start_source() {
    WaitSource *waits = source_->waits();
    try {
        start_events();
        return waits ? waits->start() : monotonic_now();
    } catch (...) {
        if (waits) {
            waits->stop();
            source_->set().stop();
        }
        throw;
    }
}

void Profiler::stop() {
    const Lock work(fork_guard_, collecting_);
    if (!clock_.is_running()) {
        return;
    }
    source_->set().stop();
    try {
        collect_up_to_now();
    } catch (...) {
        // Hooks in the scheduler must not outlast even a stop that fails.
        if (source_->waits()) {
            finish_stop();
        }
        throw;
    }
    finish_stop();
}

void Profiler::finish_stop() {
    if (WaitSource *waits = source_->waits()) {
        waits->stop();
    }
    clock_.stop();
    resolver_->set_running(false);
    collector_.forget_processes();
    if (ChangeFeed *feed = source_->change_feed()) {
        feed->rings().set().stop();
    }
}

// Every thread's time is counted up to one instant, which also ends the duration.
void Profiler::collect_up_to_now() {
    if (!clock_.is_running()) {
        return;
    }
    const uint64_t now = monotonic_now();
    clock_.advance(now);
    if (WaitSource *waits = source_->waits()) {
        waits->cut_at(now);
    }
    collector_.collect();
}

Profile Profiler::take() {
    const Lock naming(fork_guard_, naming_);
    Profile profile;
    SampleResolver::Taken taken;
    std::vector<perf_set_count> times;
    std::optional<Error> short_copy;
    try {
        {
            const Lock work(fork_guard_, collecting_);
            describe_source(profile);
            short_copy = source_->why_copy_is_short();
            times = add_losses(profile);
            clock_.take(profile);
            resolver_->cut();
        }
        taken = resolver_->take();
        resolver_->write(
            taken, {kernel_symbols_, options_.has(PERFATTACH_PROFILE_KERNEL_ADDRESSES)}, profile);
        if (short_copy && std::ranges::count(profile.stacks, PERFATTACH_STACK_CUT_BY_COPY,
                                             &Profile::Stack::end) != 0) {
            profile.notes.push_back(*short_copy);
        }
        clock_.convert_samples(profile);
        if (times.size() > 1) {
            scale_for_multiplexing(profile, times);
        }
        if (options_.is_wall()) {
            mark_parked_threads(profile);
            keep_only(profile, options_.states,
                      !options_.has(PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS));
        }
        for (Profile::Task &task : profile.tasks) {
            task.cgroup = collector_.containers().shown_path(task.cgroup_id, task.cgroup);
            task.cgroup_id &= ~v1_cgroup_mark;
            labels_.apply_to(task);
        }
    } catch (...) {
        // The next profile counts these samples as lost.
        resolver_->lose_to_memory(profile.lost_buffer + taken.lost_memory + taken.lost_otherwise +
                                  (taken.sink ? taken.sink->reported() + taken.sink->lost() : 0));
        throw;
    }
    return profile;
}

void Profiler::describe_source(Profile &profile) {
    const std::vector<perf_set_event> events = events_of(*source_);
    profile.title = title_;
    profile.event = printable(events.front().name);
    profile.unit = printable(events.front().unit);
    for (const perf_set_event &event : std::span(events).subspan(1)) {
        profile.other_events.push_back({printable(event.name), printable(event.unit)});
        profile.flags |= PERFATTACH_PROFILE_WEIGHTED;
    }
    profile.value_types = value_types_for(profile.event, profile.unit, options_.is_wall());
    profile.period = std::max<uint64_t>({options_.clock_period, options_.set.sample_period, 1});
    profile.source = source_->kind();
    profile.stack_bytes = source_->stack_bytes();
    if (options_.is_wall()) {
        profile.flags |= PERFATTACH_INFO_FLAG_WALL | PERFATTACH_PROFILE_WEIGHTED;
    }
    if (options_.has(PERFATTACH_PROFILER_OPT_TIMELINE)) {
        profile.flags |= PERFATTACH_INFO_FLAG_TIMELINE;
    }
    profile.resource = options_.resource;
    if (why_not_bpf_) {
        profile.notes.push_back(why_not_bpf_->within("the samples come from the perf ring"));
    }
    if (drops_kernel_mode()) {
        profile.flags |= PERFATTACH_PROFILE_KERNEL_DROPPED;
        profile.notes.push_back(kernel_mode_refusal(options_.is_wall()));
    }
}

bool Profiler::drops_kernel_mode() {
    return (events_of(*source_).front().flags & PERF_SET_COUNT_USER_ONLY) &&
           !options_.event.mode_is_set;
}

std::vector<perf_set_count> Profiler::add_losses(Profile &profile) {
    // Read the count first, so that events sampled meanwhile are not reported as unsampled.
    std::vector<perf_set_count> counts = counts_of(*source_);
    const perf_set_count &count = counts.front();
    collect_up_to_now();
    if (WaitSource *waits = source_->waits()) {
        waits->describe(profile);
    }
    const SampleSource::Losses losses = source_->losses();
    std::ranges::move(collector_.take_notes(), std::back_inserter(profile.notes));
    profile.lost_buffer = unreported_part(losses.samples, reported_.lost);
    if (const char *why = source_->set().shortfall()) {
        profile.notes.push_back(
            Error(EAGAIN, PERFATTACH_REASON_GAP, "some work may go unsampled: {}", why));
    }
    if (count.flags & PERF_SET_COUNT_MIXED) {
        profile.notes.push_back(
            Error(EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
                  "the stacks are the process's own, but before Linux 5.13 its children share its "
                  "events: "
                  "what went unsampled is unknown, and lost samples may be theirs"));
    } else {
        profile.unsampled =
            unreported_part(count.raw - std::min(count.raw, losses.accounted), reported_.unsampled);
    }
    for (size_t event = 0; event < counts.size(); event++) {
        perf_set_count &before = reported_.times.at(event);
        counts[event].enabled_ns = unreported_part(counts[event].enabled_ns, before.enabled_ns);
        counts[event].running_ns = unreported_part(counts[event].running_ns, before.running_ns);
    }
    return counts;
}

perfattach_profiler_info Profiler::info() {
    perfattach_profiler_info info{};
    {
        const Lock work(fork_guard_, collecting_);
        if (clock_.is_running()) {
            collector_.collect();
        }
        info = {
            .lost = std::max(source_->losses().samples, reported_.lost) - reported_.lost,
            .memory = buffer_memory(),
            .source = source_->kind(),
            .stack_bytes = source_->stack_bytes(),
            .running = clock_.is_running(),
        };
    }
    const SampleResolver::Progress progress = resolver_->progress();
    info.reported = progress.reported;
    info.lost += progress.lost;
    info.memory += progress.memory;
    return info;
}

void Profiler::set_namespaces(std::span<const uint64_t> ids) {
    const Lock work(fork_guard_, collecting_);
    if (options_.scope != PERFATTACH_PROFILER_SCOPE_NAMESPACES) {
        throw invalid_argument(
            "only a profiler with the scope PERFATTACH_PROFILER_SCOPE_NAMESPACES takes "
            "a list of namespaces");
    }
    if (ids.size() > PERFATTACH_PROFILER_MAX_NAMESPACES) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "{} namespaces are more than the limit of {}; filter by a map of your own",
                    ids.size(), PERFATTACH_PROFILER_MAX_NAMESPACES);
    }
    // Threads are followed by the old list up to now, and by the new one from now on.
    collect_up_to_now();
    source_->set_namespaces(ids);
    collect_up_to_now();
}

void Profiler::label_namespace(uint64_t id, const Labels::Label &label) {
    const Lock work(fork_guard_, naming_);
    labels_.set(id, label);
}

void Profiler::label_cgroup(std::string_view cgroup, const Labels::Label &label) {
    const Lock work(fork_guard_, naming_);
    if (trim(cgroup).empty()) {
        throw invalid_argument("the cgroup's path is empty; the root is '/'");
    }
    labels_.set(cgroup_path_for(collector_.containers().hierarchies(), cgroup), label);
}

} // namespace perfattach
