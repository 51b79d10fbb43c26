// SPDX-License-Identifier: MIT
#include "set/open_fallbacks.hpp"

#include "events/generic.hpp"
#include "events/terms.hpp"
#include "kernel/perf/privileges.hpp"
#include "kernel/perf/refusal.hpp"

namespace perfattach {
namespace {

constexpr std::string_view cannot_open = "cannot open";

// Arm's driver leaves a disabled leader out when it checks whether a group fits.
#if defined(__x86_64__) || defined(__i386__)
constexpr bool kernel_checks_group_size = true;
#else
constexpr bool kernel_checks_group_size = false;
#endif

// Whether the error is specific to one event, so that the others may still open.
bool concerns_one_event(const Error &error) {
    switch (error.reason()) {
    case PERFATTACH_REASON_UNKNOWN_EVENT:
    case PERFATTACH_REASON_UNSUPPORTED:
    case PERFATTACH_REASON_NO_PMU:
    case PERFATTACH_REASON_KERNEL_ONLY:
    case PERFATTACH_REASON_GROUP_TOO_LARGE:
    case PERFATTACH_REASON_BUSY:
    case PERFATTACH_REASON_PERMISSION:
    case PERFATTACH_REASON_OLD_KERNEL:
    case PERFATTACH_REASON_NOT_MOUNTED:
    case PERFATTACH_REASON_BAD_CPU:
        return true;
    default:
        return false;
    }
}

void exclude_kernel(Event &event) {
    for (Encoding &encoding : event.encodings) {
        encoding.attr.exclude_kernel = encoding.attr.exclude_hv = 1;
        encoding.attr.exclude_callchain_kernel = 1;
    }
}

// Precision is of samples, so as in perf stat a count asks for none.
void drop_unused_precision(GroupSpec &spec) {
    for (size_t index = 0; index < spec.size(); index++) {
        if (const Event &event = spec.event(index);
            event.is_most_precise && event.encodings.front().attr.sample_period == 0) {
            spec.amend(index, [](Event &counter) {
                for (Encoding &encoding : counter.encodings) {
                    encoding.attr.precise_ip = 0;
                }
            });
        }
    }
}

} // namespace

OpenFallbacks::OpenFallbacks(Context &context, std::span<Group> groups)
    : context_(context), groups_(groups) {
    for (Group &group : groups) {
        GroupSpec &spec = group.spec();
        apply_sampling(spec);
        drop_unused_precision(spec);
        for (size_t index = 0; index < spec.size(); index++) {
            if (const auto lack = spec.event(index).unsupported) {
                mark_unsupported(spec, index, spec.attribute_error(*lack, cannot_open, index));
            }
        }
        check_members(spec);
    }
}

void OpenFallbacks::apply_sampling(GroupSpec &spec) const {
    const SetOptions &options = context_.options;
    if (options.sample_hz == 0 && options.sample_period == 0) {
        return;
    }
    spec.amend(0, [&](Event &leader) {
        for (Encoding &encoding : leader.encodings) {
            if (leader.verbatim || encoding.attr.sample_period == 0) {
                encoding.attr.freq = options.sample_hz != 0;
                encoding.attr.sample_period = std::max(options.sample_hz, options.sample_period);
            }
        }
    });
}

void OpenFallbacks::check_members(GroupSpec &spec) {
    for (size_t index = 0; index < spec.size(); index++) {
        const Event &event = spec.event(index);
        const bool is_cpu_time = !event.unsupported && event.tool != ToolEvent::duration;
        if (const auto why = is_cpu_time ? ToolClock::why_no_cpu_times(context_) : std::nullopt) {
            mark_unsupported(spec, index, spec.attribute_error(*why, cannot_open, index));
        }
        if (event.unsupported || !event.happens_only_in_kernel() ||
            !event.encodings.front().attr.exclude_kernel) {
            continue;
        }
        const Error error(EOPNOTSUPP, PERFATTACH_REASON_KERNEL_ONLY,
                          "it happens only in the kernel, and {}", why_no_kernel_mode(event));
        mark_unsupported(spec, index, spec.attribute_error(error, cannot_open, index));
    }
    while (const auto incompatible_member = spec.incompatible_member(context_)) {
        if (spec.size() > 1 && spec.event(incompatible_member->first).is_weak) {
            throw WeakGroupRefused(spec.first_event());
        }
        mark_unsupported(spec, incompatible_member->first,
                         spec.attribute_error(incompatible_member->second, cannot_open,
                                              incompatible_member->first));
    }
}

std::string OpenFallbacks::why_no_kernel_mode(const Event &event) const {
    if (!kernel_mode_refusal_ || event.mode_is_set) {
        return "kernel mode is excluded; leave out the u modifier";
    }
    // No value of perf_event_paranoid is low enough for a kprobe.
    const std::string lack = event.source == Source::kprobe
                                 ? Privileges(context_.kernel).why_no_perfmon("a kprobe")
                                 : "";
    return lack.empty() ? kernel_mode_refusal_->what() : lack;
}

bool OpenFallbacks::fall_back(GroupSpec &spec, const OpenRefused &refused) {
    if (refused.code == EINVAL && refused.attr.inherit_thread &&
        !can_inherit_to_threads_only(context_.kernel) && context_.target.accept_children()) {
        return true;
    }
    const Event &event = spec.event(refused.index);
    if (drop_kernel_mode(event, refused)) {
        return true;
    }
    const bool leads = refused.index == spec.members().front();
    if (!leads && refused.code == EINVAL &&
        context_.kernel.open_event(refused.attr, refused.place, -1).fd) {
        return shrink_to_fit(spec, refused.pmu, refused.place) || has_exited(refused.place);
    }
    if (exclude_guests(spec, refused) || use_sysfs_encoding(spec, refused) ||
        ask_for_less(spec, refused)) {
        return true;
    }
    Error error = explain_refusal(context_.kernel, refused.attr, refused.place, refused.code);
    // Every trial above fails on a thread that has exited meanwhile. The retry skips that thread.
    if (has_exited(refused.place)) {
        return true;
    }
    if (substitute_clock(spec, refused.index, error)) {
        return true;
    }
    // These PMUs cannot exclude a mode, so the real cause is the refusal of kernel mode.
    if (kernel_mode_refusal_ && event.source == Source::other_pmu && refused.code == EINVAL) {
        error = *kernel_mode_refusal_;
    }
    if (event.encodings.size() > 1) {
        error = error.within("on PMU " + refused.pmu);
    }
    mark_unsupported(spec, refused.index,
                     spec.attribute_error(error, cannot_open, refused.index, refused.place.cpu));
    return true;
}

bool OpenFallbacks::has_exited(Place place) const {
    return place.is_task() && context_.kernel.open_event(dummy_attr(), place, -1).error == ESRCH;
}

bool OpenFallbacks::drop_kernel_mode(const Event &event, const OpenRefused &refused) {
    if (refused.code != EACCES || kernel_mode_refusal_ || event.mode_is_set ||
        !refused.place.is_task()) {
        return false;
    }
    perf_event_attr all_modes = dummy_attr();
    all_modes.exclude_kernel = 0;
    const Kernel &kernel = context_.kernel;
    if (kernel.open_event(all_modes, {}, -1).error != EACCES) {
        return false;
    }
    kernel_mode_refusal_ = explain_refusal(kernel, all_modes, {}, EACCES);
    for (Group &group : groups_) {
        for (const size_t index : std::vector(group.spec().members())) {
            if (!group.spec().event(index).mode_is_set) {
                group.spec().amend(index, exclude_kernel);
            }
        }
        check_members(group.spec());
    }
    return true;
}

// Gives up what the caller wants only where the PMU has it: first branches, and then precision.
bool OpenFallbacks::ask_for_less(GroupSpec &spec, const OpenRefused &refused) const {
    const Event &event = spec.event(refused.index);
    if (event.verbatim ||
        (refused.code != EOPNOTSUPP && refused.code != EINVAL && refused.code != ENOENT)) {
        return false;
    }
    const auto amend = [&](auto change) {
        spec.amend(refused.index, [&](Event &amended) {
            for (Encoding &encoding : amended.encodings) {
                if (!encoding.home || encoding.home->name() == refused.pmu) {
                    change(encoding.attr);
                }
            }
        });
        return true;
    };
    perf_event_attr plain = refused.attr;
    plain.sample_type &= ~uint64_t{PERF_SAMPLE_BRANCH_STACK};
    const bool wants_branches =
        (refused.attr.sample_type & ~event.sample_with & PERF_SAMPLE_BRANCH_STACK) != 0;
    const bool may_lose_precision = event.is_most_precise && plain.precise_ip > 0;
    if (wants_branches &&
        (!may_lose_precision || context_.kernel.open_event(plain, refused.place, -1).fd)) {
        return amend(
            [](perf_event_attr &attr) { attr.sample_type &= ~uint64_t{PERF_SAMPLE_BRANCH_STACK}; });
    }
    return may_lose_precision && amend([](perf_event_attr &attr) { attr.precise_ip -= 1; });
}

// Apple's PMU and some virtual PMUs cannot count guests, and refuse events without exclude_guest.
bool OpenFallbacks::exclude_guests(GroupSpec &spec, const OpenRefused &refused) const {
    const Event &event = spec.event(refused.index);
    perf_event_attr attr = refused.attr;
    attr.exclude_guest = attr.disabled = 1;
    if ((refused.code != EOPNOTSUPP && refused.code != EINVAL) || event.source != Source::core ||
        event.verbatim || refused.attr.exclude_guest || refused.attr.exclude_host ||
        !context_.kernel.open_event(attr, refused.place, -1).fd) {
        return false;
    }
    spec.amend(refused.index, [](Event &amended) {
        for (Encoding &encoding : amended.encodings) {
            encoding.attr.exclude_guest = 1;
        }
    });
    return true;
}

// Before Linux 6.6, Arm's PMUs refuse a generic event that has a PMU type in its config.
bool OpenFallbacks::use_sysfs_encoding(GroupSpec &spec, const OpenRefused &refused) {
    const perf_event_attr &attr = refused.attr;
    const auto generic = attr.config >> PERF_PMU_TYPE_SHIFT != 0
                             ? find_generic_event(attr.type, attr.config & PERF_HW_EVENT_MASK)
                             : std::nullopt;
    bool is_amended = false;
    if (refused.code != ENOENT || !generic || spec.event(refused.index).verbatim) {
        return false;
    }
    spec.amend(refused.index, [&](Event &event) {
        for (Encoding &encoding : event.encodings) {
            if (!encoding.home || encoding.home->name() != refused.pmu) {
                continue;
            }
            // Apple's PMU has the generic names.
            for (const std::string_view name : {arm_name_of(generic->name), {generic->name}}) {
                if (!is_amended && encoding.home->event(name)) {
                    encoding.attr.type = encoding.home->type();
                    encoding.attr.config = 0;
                    apply_terms(name, &*encoding.home, encoding.attr, event);
                    is_amended = true;
                }
            }
        }
    });
    return is_amended;
}

bool OpenFallbacks::substitute_clock(GroupSpec &spec, size_t index, const Error &error) const {
    if (!context_.options.has(PERF_SET_CLOCK_FALLBACK) ||
        !spec.event(index).is_generic(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
        (error.reason() != PERFATTACH_REASON_NO_PMU &&
         error.reason() != PERFATTACH_REASON_UNSUPPORTED)) {
        return false;
    }
    spec.amend(index, [](Event &event) {
        perf_event_attr attr = event.encodings.front().attr;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.precise_ip = 0;
        event.encodings = {{attr}};
        event.source = Source::software;
        event.unit = "ns";
        event.substituted = true;
        if (event.name.starts_with("cycles")) {
            event.name.replace(0, std::string_view("cycles").size(), "cpu-clock");
        }
    });
    return true;
}

void OpenFallbacks::check_size(GroupSpec &spec, const Binding &binding, pid_t thread) {
    if (kernel_checks_group_size || spec.members().size() < 3 || !spec.has(Source::core)) {
        return;
    }
    for (const std::string &pmu : binding.pmus) {
        while (shrink_to_fit(spec, pmu, context_.target.place(thread, binding.cpu))) {
        }
    }
}

// Opens a trial group without inheritance, so that no new thread can disturb it, and marks the
// first member that does not fit as unsupported. Returns false if there is no such member.
bool OpenFallbacks::shrink_to_fit(GroupSpec &spec, const std::string &pmu, Place place) {
    const Kernel &kernel = context_.kernel;
    std::vector<Fd> trial;
    size_t on_the_pmu = 0;
    for (const size_t index : spec.members()) {
        const Event &event = spec.event(index);
        perf_event_attr attr = spec.attr(context_, index, pmu);
        attr.inherit = attr.inherit_thread = 0;
        attr.enable_on_exec = 1; // makes Arm count the leader
        Opened opened = kernel.open_event(attr, place, trial.empty() ? -1 : trial.front().get());
        if (opened.fd) {
            trial.push_back(std::move(opened.fd));
            on_the_pmu += event.may_multiplex() ? 1 : 0;
            continue;
        }
        if (opened.error != EINVAL || !kernel.open_event(attr, place, -1).fd) {
            return false;
        }
        if (event.is_weak) {
            throw WeakGroupRefused(spec.first_event());
        }
        const bool is_full = on_the_pmu > 0 && event.may_multiplex() && !attr.pinned;
        const Error error =
            is_full ? Error(EINVAL, PERFATTACH_REASON_GROUP_TOO_LARGE,
                            "its group is too large for the PMU: only the first {} of its {} "
                            "events fit; split the group, and the parts will take turns",
                            trial.size(), spec.size())
                    : Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                            "the kernel will not have it in this group; give it its own");
        mark_unsupported(spec, index, spec.attribute_error(error, cannot_open, index, place.cpu));
        return true;
    }
    return false;
}

void OpenFallbacks::mark_unsupported(GroupSpec &spec, size_t index, const Error &error) const {
    // Dropping kernel mode is already a fallback, and it implies dropping kernel-only events.
    const bool tolerated = context_.options.has(PERF_SET_BEST_EFFORT) ||
                           spec.event(index).optional ||
                           error.reason() == PERFATTACH_REASON_KERNEL_ONLY;
    if (!tolerated || !concerns_one_event(error)) {
        throw Error(error);
    }
    spec.amend(index, [&](Event &event) { event.unsupported = error; });
}

void OpenFallbacks::require_an_event() const {
    std::optional<Error> most_relevant;
    for (const Group &group : groups_) {
        for (size_t index = 0; index < group.spec().size(); index++) {
            const std::optional<Error> &error = group.spec().event(index).unsupported;
            if (!error) {
                return;
            }
            // Prefer a permission error: it blocks all events, whatever else is wrong with some.
            if (!most_relevant || (error->reason() == PERFATTACH_REASON_PERMISSION &&
                                   most_relevant->reason() != PERFATTACH_REASON_PERMISSION)) {
                most_relevant = error;
            }
        }
    }
    if (most_relevant) {
        throw Error(*most_relevant);
    }
}

} // namespace perfattach
