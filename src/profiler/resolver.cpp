// SPDX-License-Identifier: MIT
#include "profiler/resolver.hpp"

#include "kernel/clock.hpp"
#include "profiler/other_stack.hpp"
#include "profiler/sampled_code.hpp"

namespace perfattach {
namespace {

// For so long a take waits for one process's samples, and for one file's names.
constexpr uint64_t sample_timeout = 5 * second;
constexpr uint64_t file_timeout = 30 * second;

size_t fixed_memory(const ProfilerOptions &options) {
    return options.memory_for_queue() + options.memory_for_cgroups() + options.memory_for_naming() +
           options.memory_for_overhead();
}

// A precise event happened a few instructions before the interrupt, perhaps still in user mode.
void use_precise_address(uint64_t address, std::vector<StackTable::Frame> &kernel,
                         std::vector<RawFrame> &user) {
    if (static_cast<int64_t>(address) < 0 && !kernel.empty()) {
        kernel.front().address = address;
    } else if (static_cast<int64_t>(address) > 0 && !user.empty()) {
        kernel.clear();
        user.front().address = address;
    }
}

} // namespace

void SampleResolver::Close::operator()(SampleResolver *resolver) const {
    if (resolver->owner_.matches() && resolver->workers_.stop()) {
        delete resolver;
    }
}

SampleResolver::SampleResolver(const ProfilerOptions &options, const Kernel &kernel,
                               size_t buffer_memory)
    : kernel_(kernel), names_user_frames_(!options.has(PERFATTACH_PROFILE_NO_USER_NAMES)),
      budget_(options.memory, buffer_memory + fixed_memory(options)),
      modules_(
          kernel_,
          {{names_user_frames_, options.has(PERFATTACH_PROFILE_SOURCE_LINES), options.memory / 8},
           options.memory_for_naming()},
          budget_),
      table_(std::make_unique<StackTable>(budget_)),
      workers_({[this](Workers::Batch &batch) { resolve(batch); }, [this] { return evict_unused(); },
                [this] { modules_.close_all(); }},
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

void SampleResolver::note_root(const std::shared_ptr<Image> &image, pid_t tid,
                               uint64_t mount_namespace) {
    // The image's own fields are for the worker that has its samples.
    workers_.run(
        [this, copy = std::make_shared<Image>(image->pid, 0), tid, mount_namespace] {
            ProcessFiles process(kernel_, copy);
            process.set_thread(tid, mount_namespace);
            modules_.note_root(process);
        },
        second);
}

void SampleResolver::resolve(Workers::Batch &batch) noexcept {
    ProcessFiles process(kernel_, batch.image());
    while (QueuedSample *queued = batch.next()) {
        try {
            resolve(*queued, process);
        } catch (const ModuleBusy &) {
            batch.postpone();
            return;
        } catch (const std::exception &cause) {
            lose(cause);
        }
    }
}

void SampleResolver::resolve(QueuedSample &queued, ProcessFiles &process) {
    const Sample &sample = queued.sample;
    std::vector<StackTable::Frame> frames;
    frames.reserve(sample.kernel.size() + 32);
    for (const uint64_t address : sample.kernel) {
        const bool is_return = !frames.empty();
        frames.push_back({region_at(queued.kernel_code, address - (is_return ? 1 : 0)), address,
                          is_return, true});
    }
    process.set_thread(sample.tid, queued.task.mount_namespace);
    SampledCode code(modules_, budget_, process, queued);
    std::vector<RawFrame> user;
    user.reserve(32);
    perfattach_stack_end end = PERFATTACH_STACK_NO_USER;
    StackSwitch cut_at;
    if (sample.has_registers || !sample.user.chain.empty()) {
        modules_.note_root(process);
        end = sample.has_registers
                  ? unwind(sample.user, code, user, &cut_at)
                  : frame_pointer_stack(sample.user.chain, sample.chain_limit, code, user);
        code.release_rules();
        process.image()->is_pure_go = sample.has_registers && code.is_pure_go();
        modules_.fit_rules();
    }
    std::optional<StackTable::Switch> at;
    std::vector<StackTable::Frame> callers;
    if (end == PERFATTACH_STACK_CUT_OTHER_STACK) {
        if (OtherStack other(sample, user, cut_at, code); other) {
            at = {sample.pid, other.code_address(), other.position(), other.owner()};
            callers = read_callers(other, user.size(), code, process);
        }
        code.release_rules();
    }
    use_precise_address(sample.precise_address, frames, user);
    for (const RawFrame &frame : user) {
        frames.push_back(code.frame_for(frame, names_user_frames_));
    }
    const std::lock_guard lock(mutex_);
    table_->add(std::move(queued.task), frames, end, sample.period, at);
    if (at) {
        table_->add_callers(*at, sample.time, callers);
    }
}

// The frames after the first so many. Reads that come close together would count one call twice.
std::vector<StackTable::Frame> SampleResolver::read_callers(OtherStack &other, size_t known,
                                                            SampledCode &code,
                                                            ProcessFiles &process) {
    constexpr size_t most_bytes = 64 << 10;
    const uint64_t now = monotonic_now();
    collect_soon_until_ = now + second;
    auto &[owner, next_at] =
        process.image()->other_stack_reads[other.owner() / 8 % Image::read_slots];
    if (std::exchange(owner, other.owner()) == other.owner() && now < next_at) {
        return {};
    }
    next_at = now + (second / 250);
    const auto state = other.read(process, most_bytes);
    std::vector<RawFrame> whole;
    std::vector<StackTable::Frame> callers;
    if (state && unwind(*state, code, whole) == PERFATTACH_STACK_COMPLETE) {
        for (size_t i = known; i < whole.size(); i++) {
            callers.push_back(code.frame_for(whole[i], names_user_frames_));
        }
    }
    return callers;
}

std::chrono::milliseconds SampleResolver::timeout(std::chrono::milliseconds period) const {
    using namespace std::chrono_literals;
    const uint64_t now = monotonic_now();
    // A file's times are too coarse to show that it was not changed after so short a run. Only a
    // look while it is mapped shows that, and where there was one such run, more tend to follow.
    if (const uint64_t at = modules_.saw_new_file_at(); at != 0 && now < at + (second / 2)) {
        return 1ms;
    }
    // A JIT's map and a second stack must be read soon after their sample.
    return modules_.follows_a_perf_map() || now < collect_soon_until_ ? 10ms + period
                                                               : std::chrono::milliseconds::max();
}

bool SampleResolver::evict_unused() noexcept {
    try {
        {
            const std::lock_guard lock(mutex_);
            table_->fit();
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
    return {table_->reported(), table_->lost() + lost_memory_ + lost_otherwise_ + dropped, memory};
}

SampleResolver::Taken SampleResolver::take() {
    workers_.flush(sample_timeout, true);
    Taken taken;
    taken.table = std::make_unique<StackTable>(budget_);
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
    std::swap(taken.table, table_);
    return taken;
}

void SampleResolver::name(Taken &taken) {
    taken.table->join_callers();
    bool is_late = false;
    bool is_short = false;
    for (const auto &[key, each] : taken.table->sources()) {
        is_late |= !workers_.run([this, source = each.source] { modules_.name_wanted(*source); },
                                 file_timeout);
        is_short |= each.names->is_short();
    }
    std::ranges::move(modules_.take_notes(), std::back_inserter(taken.notes));
    if (is_late) {
        taken.notes.push_back(Error(ETIMEDOUT, PERFATTACH_REASON_GAP,
                                    "some frames lack names, as their file was too slow to read"));
    }
    if (is_short) {
        taken.notes.push_back(Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                                    "some frames lack names, which did not fit the memory budget; "
                                    "raise it, or take profiles more often"));
    }
    if (const uint64_t merged = taken.table->merged()) {
        taken.notes.push_back(
            Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                  "{} samples have no thread or process id, as there were too many "
                  "of those for the memory budget; raise it, or take profiles more "
                  "often",
                  merged));
    }
}

} // namespace perfattach
