// SPDX-License-Identifier: MIT
#include "profiler/resolver.hpp"

#include "kernel/clock.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// How long a take waits for one process's samples, and for one file's names.
constexpr uint64_t sample_timeout = 5 * second;
constexpr uint64_t file_timeout = 30 * second;

size_t fixed_memory(const ProfilerOptions &options) {
    return options.memory_for_queue() + options.memory_for_cgroups() + options.memory_for_naming() +
           options.memory_for_threads() + options.memory_for_overhead();
}

Modules::Options module_options(const ProfilerOptions &options) {
    return {.module = {.names = !options.has(PERFATTACH_PROFILE_NO_USER_NAMES),
                       .source_lines = options.has(PERFATTACH_PROFILE_SOURCE_LINES),
                       .rule_memory = options.memory / 8,
                       .table_memory = options.memory / 5},
            .naming_memory = options.memory_for_naming()};
}

} // namespace

void SampleResolver::Close::operator()(SampleResolver *resolver) const {
    if (resolver->owner_.matches() && resolver->workers_.stop()) {
        delete resolver;
    }
}

SampleResolver::SampleResolver(const ProfilerOptions &options, const Kernel &kernel,
                               size_t buffer_memory, SinkFactory make_sink,
                               std::shared_ptr<profiler_hints> hints)
    : kernel_(kernel), make_sink_(std::move(make_sink)),
      budget_(options.memory, buffer_memory + fixed_memory(options)),
      modules_(kernel_, module_options(options), budget_),
      runtimes_(make_runtimes(
          {kernel_, modules_.files(), budget_, options.has_labels(), std::move(hints)})),
      unwinding_{modules_, budget_, runtimes_, !options.has(PERFATTACH_PROFILE_NO_USER_NAMES)},
      sink_(make_sink_(budget_)),
      workers_({[this](Workers::Batch &batch) { resolve(batch); },
                [this] { return evict_unused(); }, [this] { modules_.close_all(); }},
               options.memory_for_queue()) {}

void SampleResolver::lose(const std::exception &cause) noexcept {
    const auto *error = dynamic_cast<const Error *>(&cause);
    if (!error || error->reason() == PERFATTACH_REASON_NO_MEMORY) {
        lost_memory_++;
        return;
    }
    const std::lock_guard lock(mutex_);
    lost_otherwise_++;
    failure_ = *error;
}

void SampleResolver::add_totals(const Sample &totals) {
    const std::lock_guard lock(mutex_);
    sink_->add(totals);
}

void SampleResolver::prepare(const std::shared_ptr<Image> &image, pid_t tid,
                             uint64_t mount_namespace) {
    // Uses a new Image, as only the worker that is resolving its samples may touch the real one.
    workers_.run(
        [this, copy = std::make_shared<Image>(image->pid, 0), tid, mount_namespace] {
            ProcessFiles process(kernel_, copy);
            process.set_thread(tid, mount_namespace);
            modules_.note_root(process);
            for (const std::unique_ptr<Runtime> &runtime : runtimes_) {
                runtime->prepare(process);
            }
        },
        second);
}

void SampleResolver::resolve(Workers::Batch &batch) noexcept {
    ProcessFiles process(kernel_, batch.image());
    SampleUnwinder unwinder(unwinding_, process);
    while (QueuedSample *queued = batch.next()) {
        try {
            add(unwinder.run(*queued), queued->queued_at);
        } catch (const ModuleBusy &) {
            batch.postpone();
            return;
        } catch (const std::exception &cause) {
            lose(cause);
        }
    }
}

void SampleResolver::add(const Sample &sample, uint64_t queued_at) {
    if (sample.wall.role == WallClockPart::Role::preview) {
        return;
    }
    if (sample.cut_at) {
        collect_soon_until_ = monotonic_now() + second;
    }
    const std::lock_guard lock(mutex_);
    (sink_before_cut_ && queued_at <= cut_at_ ? sink_before_cut_ : sink_)->add(sample);
}

std::chrono::milliseconds SampleResolver::longest_wait(std::chrono::milliseconds period) const {
    using namespace std::chrono_literals;
    const uint64_t now = monotonic_now();
    // File timestamps are too coarse to prove that a file was unchanged after a very short run, so
    // it must be checked while still mapped. One such run is often followed by more.
    if (const uint64_t at = modules_.saw_new_file_at(); at != 0 && now < at + (second / 2)) {
        return 1ms;
    }
    // An OtherStack must be read soon after its sample.
    const bool is_urgent =
        now < collect_soon_until_ || std::ranges::any_of(runtimes_, &Runtime::needs_samples_soon);
    return is_urgent ? 10ms + period : std::chrono::milliseconds::max();
}

bool SampleResolver::evict_unused() noexcept {
    try {
        {
            const std::lock_guard lock(mutex_);
            sink_->fit();
        }
        return modules_.close_unused(is_running_ ? 60 * second : second);
    } catch (const std::exception &) {
        return true;
    }
}

SampleResolver::Progress SampleResolver::progress() {
    workers_.flush(second, false);
    const uint64_t dropped = workers_.dropped(false);
    const size_t memory = budget_.in_use() + workers_.memory();
    const std::lock_guard lock(mutex_);
    return {sink_->reported(), sink_->lost() + lost_memory_ + lost_otherwise_ + dropped, memory};
}

void SampleResolver::cut() {
    std::unique_ptr<SampleSink> fresh = make_sink_(budget_);
    const std::lock_guard lock(mutex_);
    // A take that failed has left its samples for this one.
    if (!sink_before_cut_) {
        sink_before_cut_ = std::exchange(sink_, std::move(fresh));
        cut_at_ = monotonic_now();
    }
}

SampleResolver::Taken SampleResolver::take() {
    workers_.flush(sample_timeout, true);
    Taken taken;
    taken.notes.reserve(2);
    const Error too_slow(ETIMEDOUT, PERFATTACH_REASON_GAP,
                         "samples were lost because they could not be unwound in time: the files "
                         "of their process are slow to read, or the profiler got too little CPU");
    const std::lock_guard lock(mutex_);
    if (failure_) {
        taken.notes.push_back(failure_->within("samples were lost"));
    }
    failure_.reset();
    if (taken.lost_otherwise = workers_.dropped(true); taken.lost_otherwise != 0) {
        taken.notes.push_back(too_slow);
    }
    taken.lost_otherwise += std::exchange(lost_otherwise_, 0);
    taken.lost_memory = lost_memory_.exchange(0);
    taken.sink = std::move(sink_before_cut_);
    return taken;
}

void SampleResolver::write(Taken &taken, KernelNaming kernel, Profile &profile) {
    std::ranges::move(taken.notes, std::back_inserter(profile.notes));
    for (const std::unique_ptr<Runtime> &runtime : runtimes_) {
        runtime->add_notes(profile.notes);
    }
    name_frames(*taken.sink, profile.notes);
    run_on_own_stack("perfattach-name", [&] { taken.sink->write_to(profile, kernel); });
    profile.lost_memory = taken.sink->lost() + taken.lost_memory;
    profile.lost_otherwise = taken.lost_otherwise;
}

void SampleResolver::name_frames(SampleSink &sink, std::vector<Error> &notes) {
    bool is_late = false;
    bool is_short = false;
    for (const WantedNames &wanted : sink.finish()) {
        wanted.source->expect_more(is_running_);
        is_late |= !workers_.run([this, source = wanted.source] { modules_.name_wanted(*source); },
                                 file_timeout);
        is_short |= wanted.names->is_short();
    }
    std::ranges::move(modules_.take_notes(), std::back_inserter(notes));
    if (is_late) {
        notes.push_back(Error(ETIMEDOUT, PERFATTACH_REASON_GAP,
                              "some frames lack names, as their file was too slow to read"));
    }
    if (is_short) {
        notes.push_back(Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                              "some frames lack names, which did not fit the memory budget; raise "
                              "it, or take profiles more often"));
    }
}

} // namespace perfattach
