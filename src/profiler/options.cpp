// SPDX-License-Identifier: MIT
#include "profiler/options.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/cpus.hpp"
#include "kernel/fs/files.hpp"
#include "unwind/unwinder.hpp"

#include <perfattach/labels.h>

#include <algorithm>
#include <cstring>

namespace perfattach {
namespace {

constexpr uint64_t default_hz = 49;
constexpr uint64_t mebibyte = 1 << 20;
constexpr uint32_t default_stack_bytes = 64 * 1024;

// A quarter is for samples, so each CPU's ring can have the 512 KiB that any user may lock.
uint64_t default_memory(const Kernel &kernel) {
    return std::max<uint64_t>(128, 2 * OnlineCpus(kernel).list().size()) * mebibyte;
}

void check_scope(const perfattach_profiler_opts &opts) {
    if (opts.scope > PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP) {
        throw invalid_argument("unknown scope {}", opts.scope);
    }
    const auto refuse_unless = [&](perfattach_profiler_scope scope, bool given,
                                   std::string_view what, std::string_view name) {
        if (given && opts.scope != scope) {
            throw invalid_argument("{} is given, but this scope does not use it; choose "
                                   "{}",
                                   what, name);
        }
    };
    refuse_unless(PERFATTACH_PROFILER_SCOPE_PROCESS,
                  opts.pid != 0 && opts.scope != PERFATTACH_PROFILER_SCOPE_THREAD, "a pid",
                  "PERFATTACH_PROFILER_SCOPE_PROCESS");
    refuse_unless(PERFATTACH_PROFILER_SCOPE_PROCESS, opts.flags & PERFATTACH_PROFILE_CHILDREN,
                  "PERFATTACH_PROFILE_CHILDREN", "PERFATTACH_PROFILER_SCOPE_PROCESS");
    refuse_unless(PERFATTACH_PROFILER_SCOPE_CGROUP, opts.cgroup, "a cgroup",
                  "PERFATTACH_PROFILER_SCOPE_CGROUP");
    refuse_unless(PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP, opts.namespace_map_fd != 0,
                  "a namespace map", "PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP");
    refuse_unless(PERFATTACH_PROFILER_SCOPE_SYSTEM, opts.flags & PERFATTACH_PROFILE_IDLE,
                  "PERFATTACH_PROFILE_IDLE", "PERFATTACH_PROFILER_SCOPE_SYSTEM");
}

void check_limits(const perfattach_profiler_opts &opts) {
    if ((opts.flags & PERFATTACH_PROFILE_USER_ONLY) &&
        (opts.flags & PERFATTACH_PROFILE_KERNEL_ONLY)) {
        throw invalid_argument("user stacks only and kernel stacks only leave nothing; choose one");
    }
    if (opts.source > PERFATTACH_SOURCE_RING) {
        throw invalid_argument("unknown source {}", opts.source);
    }
    if (opts.memory_budget != 0 && opts.memory_budget < mebibyte) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT,
                    "the memory budget of {} bytes is below the least, 1 MiB", opts.memory_budget);
    }
    if (opts.stack_bytes > mebibyte) {
        throw Error(EINVAL, PERFATTACH_REASON_LIMIT,
                    "a stack copy of {} bytes is above the limit of 1 MiB", opts.stack_bytes);
    }
}

void check_wall(const perfattach_profiler_opts &opts) {
    if (opts.states > all_state_bits) {
        throw invalid_argument("unknown states {:#x}", opts.states & ~uint64_t{all_state_bits});
    }
    const bool is_wall = (opts.flags & PERFATTACH_PROFILER_OPT_WALL) != 0;
    if (!is_wall && (opts.states != 0 || (opts.flags & PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS))) {
        throw invalid_argument("only a wall-clock profile has states and idle threads to choose "
                               "from; add PERFATTACH_PROFILER_OPT_WALL");
    }
    if (is_wall && opts.cpus) {
        throw invalid_argument("a wall-clock profile cannot be limited to some CPUs, as a thread "
                               "that waits is on none");
    }
    if (is_wall && (opts.flags & PERFATTACH_PROFILE_IDLE)) {
        throw invalid_argument("a wall-clock profile has no idle task, as that is no thread");
    }
}

SetOptions set_options(const perfattach_profiler_opts &opts) {
    perf_set_opts set{.pid = opts.pid, .cgroup = opts.cgroup, .cpus = opts.cpus};
    set.sample_hz = opts.sample_hz == 0 && opts.sample_period == 0 ? default_hz : opts.sample_hz;
    set.sample_period = opts.sample_period;
    // The kernel refuses to mmap an inherited event that is not bound to a CPU.
    set.flags =
        PERF_SET_PER_CPU | (opts.flags & PERFATTACH_PROFILE_CHILDREN ? PERF_SET_CHILDREN : 0);
    // The scopes up to CGROUP have the same values for sets and profilers.
    set.scope = opts.scope <= PERFATTACH_PROFILER_SCOPE_CGROUP ? opts.scope : 0;
    SetOptions options = SetOptions::from(set);
    options.tolerates_children = options.is_embedded = true;
    return options;
}

void check_can_sample(const Event &event) {
    if (event.unsupported) {
        throw event.unsupported->within("cannot sample " + quote(event.name));
    }
    if (event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY) ||
        event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT)) {
        throw Error(EINVAL, PERFATTACH_REASON_NEVER_FIRES,
                    "{} counts nothing, so it gives no samples; use cpu-clock", quote(event.name));
    }
}

// Each event is sampled by itself, whatever the braces. Were the others only read at the samples of
// the first, their counts would go to the functions that have the first's.
std::vector<Event> sampled_events(const Kernel &kernel, const SetOptions &set, const char *text) {
    const std::string_view list(text, strnlen(text, PERF_SET_MAX_EVENTS_LENGTH + 1));
    std::vector<Event> events;
    for (EventGroup &group : set.events(kernel, list)) {
        for (Event &event : group) {
            if (events.size() == PERFATTACH_PROFILER_MAX_EVENTS) {
                throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                            "{} is more events than a profiler's limit of {}", quote(list),
                            PERFATTACH_PROFILER_MAX_EVENTS);
            }
            if (std::ranges::count(events, event.name, &Event::name) != 0) {
                throw invalid_argument("{} has {} twice", quote(list), quote(event.name));
            }
            check_can_sample(event);
            event.is_weak = event.optional = false;
            events.push_back(std::move(event));
        }
    }
    return events;
}

LabelSet resource_of(const perfattach_profiler_opts &opts) {
    const auto view = [](const char *text) {
        const size_t size = text ? strnlen(text, PERFATTACH_LABELS_MAX_BYTES + 1) : 0;
        if (size > PERFATTACH_LABELS_MAX_BYTES) {
            throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                        "they are longer than the limit of {} bytes", PERFATTACH_LABELS_MAX_BYTES);
        }
        return trim({text, size});
    };
    try {
        const LabelSet attributes = LabelSet::parse(view(opts.resource));
        const std::string_view service = view(opts.service_name);
        return service.empty()
                   ? attributes
                   : attributes.with(LabelSet({LabelSet::Label("service.name", service)}));
    } catch (const Error &error) {
        throw error.within("the resource attributes");
    }
}

uint64_t period_of_clock(const Kernel &kernel, const SetOptions &set) {
    if (set.sample_hz == 0) {
        return set.sample_period;
    }
    const auto limit = read_integer(kernel.proc("sys/kernel/perf_event_max_sample_rate"));
    return limit && set.sample_hz <= static_cast<uint64_t>(*limit) ? second / set.sample_hz : 0;
}

// A freq= or period= term wins, as it does in a set.
void take_rate_of_event(const Kernel &kernel, ProfilerOptions &options) {
    if (const perf_event_attr &attr = options.event.encodings.front().attr;
        attr.sample_period != 0) {
        options.set.sample_hz = attr.freq ? attr.sample_freq : 0;
        options.set.sample_period = attr.freq ? 0 : attr.sample_period;
    }
    options.clock_period = options.event.is_clock() ? period_of_clock(kernel, options.set) : 0;
}

} // namespace

ProfilerOptions ProfilerOptions::from(const Kernel &kernel, const perfattach_profiler_opts &opts) {
    check_scope(opts);
    check_limits(opts);
    check_wall(opts);
    const bool copies =
        can_unwind &&
        (opts.flags & (PERFATTACH_PROFILE_FRAME_POINTERS | PERFATTACH_PROFILE_KERNEL_ONLY)) == 0;
    const uint32_t stack_bytes = opts.stack_bytes != 0 ? opts.stack_bytes : default_stack_bytes;
    constexpr size_t longest_title = 4096;
    std::vector<Event> events =
        sampled_events(kernel, opts.procfs ? SetOptions() : set_options(opts),
                       opts.event ? opts.event : "cpu-clock");
    ProfilerOptions options{
        .scope = static_cast<perfattach_profiler_scope>(opts.scope),
        .flags = opts.flags,
        .states = opts.states != 0 ? static_cast<uint32_t>(opts.states) : all_state_bits,
        .set = set_options(opts),
        .event = events.front(),
        .other_events = {events.begin() + 1, events.end()},
        .procfs = opts.procfs ? opts.procfs : "/proc",
        .memory = static_cast<size_t>(std::min<uint64_t>(
            opts.memory_budget != 0 ? opts.memory_budget : default_memory(kernel), SIZE_MAX)),
        .source = static_cast<perfattach_source>(opts.source),
        .stack_bytes = copies ? (stack_bytes + 7) / 8 * 8 : 0,
        .namespace_map = opts.namespace_map_fd,
        .resource = resource_of(opts),
        .title = opts.title ? printable({opts.title, strnlen(opts.title, longest_title)}) : "",
    };
    for (Event &event : options.other_events) {
        for (Encoding &encoding : event.encodings) {
            if (encoding.attr.sample_period == 0) {
                encoding.attr.freq = options.set.sample_hz != 0;
                encoding.attr.sample_period =
                    std::max(options.set.sample_hz, options.set.sample_period);
            }
        }
    }
    take_rate_of_event(kernel, options);
    if (options.is_wall() && (events.size() > 1 || !options.event.is_clock())) {
        throw invalid_argument("a wall-clock profile measures time, so it cannot sample {}",
                               quote(events.back().name));
    }
    return options;
}

std::vector<ProfilerOptions> ProfilerOptions::by_event(const Kernel &kernel) const {
    std::vector<ProfilerOptions> each(event_count(), *this);
    for (size_t index = 0; index < each.size(); index++) {
        each[index].event = event_at(index);
        each[index].other_events.clear();
        take_rate_of_event(kernel, each[index]);
    }
    return each;
}

uint64_t ProfilerOptions::expected_hz() const {
    constexpr uint64_t fastest = 100'000;
    constexpr uint64_t guess = 4000;
    const uint64_t hz =
        event.unit == "ns" && set.sample_hz == 0 ? second / set.sample_period : set.sample_hz;
    return std::min(hz != 0 ? hz : guess, fastest);
}

} // namespace perfattach
