// SPDX-License-Identifier: MIT
#include "set/opener.hpp"

#include "kernel/perf/refusal.hpp"

namespace perfattach {
namespace {

// After this many attempts to get a stable thread list, a possibly missed thread is accepted.
constexpr int strict_attempts = 32;
constexpr int most_attempts = 256;

constexpr const char *threads_too_fast =
    "the target made threads faster than they could be listed, so one "
    "may have been missed; open the set when it is calmer";
constexpr const char *forbidden_child = "a descendant of the target may not be counted by this "
                                        "user; grant CAP_PERFMON";
constexpr const char *hidden_descendants =
    "descendants that existed at the open cannot be found; use a kernel built with "
    "CONFIG_PROC_CHILDREN, or the cgroup scope";
constexpr const char *probe_not_inherited =
    "new threads get a probe only if it is defined in tracefs, which this user cannot write to; "
    "run as root, or use the cgroup scope";

// A thread created between the opens of a leader and a member has part of the group, so reads fail.
bool are_readable(const std::vector<std::vector<NewCounters>> &groups, Scratch &scratch) {
    return std::ranges::all_of(groups, [&](const std::vector<NewCounters> &group) {
        return std::ranges::all_of(
            group, [&](const NewCounters &fresh) { return fresh.counters.is_readable(scratch); });
    });
}

} // namespace

// An event covers its thread and the threads that it creates later. A thread created during the
// open may or may not have inherited the events, and opening it too could count it twice. So the
// threads are listed again afterwards, and if there is a new one, everything is closed and retried.
bool Opener::open(std::span<Group> groups) {
    const bool misses_descendants = context_.target.has_hidden_descendants();
    std::vector<pid_t> threads = context_.target.threads();
    for (int attempt = 1; attempt <= most_attempts; attempt++) {
        std::vector<std::vector<NewCounters>> opened;
        opened.reserve(groups.size());
        for (Group &group : groups) {
            auto fresh = open_group(group, threads);
            if (!fresh) {
                break;
            }
            opened.push_back(std::move(*fresh));
        }
        const bool made_no_task = context_.target.watch_clones(threads);
        const std::vector<pid_t> before = std::exchange(threads, context_.target.threads());
        const bool is_stable = made_no_task && std::ranges::includes(before, threads);
        if (opened.size() < groups.size() ||
            (!is_stable && (attempt < strict_attempts || !are_readable(opened, scratch_)))) {
            continue;
        }
        const bool alive =
            !std::ranges::all_of(opened, [](const auto &group) { return group.empty(); });
        for (size_t i = 0; i < groups.size(); i++) {
            groups[i].replace(context_, std::move(opened[i]), scratch_);
            if (context_.options.inherits() && !groups[i].spec().inherits(context_)) {
                groups[i].mark_partial(probe_not_inherited);
            } else if (!is_stable) {
                groups[i].mark_partial(threads_too_fast);
            } else if (misses_descendants) {
                groups[i].mark_partial(hidden_descendants);
            }
        }
        return alive;
    }
    throw Error(
        EAGAIN, PERFATTACH_REASON_BUSY,
        "process {} makes threads too fast to be opened; try again, or use the cgroup scope",
        context_.target.pid());
}

std::optional<std::vector<NewCounters>> Opener::open_group(Group &group,
                                                           const std::vector<pid_t> &threads) {
    for (;;) {
        try {
            return open_everywhere(group, threads);
        } catch (const OpenRefused &refused) {
            // The kernel can swap the events of a thread and its child, and then refuses a member.
            const bool may_be_a_race = refused.code == EINVAL && refused.attr.inherit &&
                                       refused.index != group.spec().members().front();
            if (fallbacks_ && fallbacks_->fall_back(group.spec(), refused)) {
                continue;
            }
            if (may_be_a_race) {
                return std::nullopt;
            }
            throw explain(group.spec(), refused);
        }
    }
}

std::vector<NewCounters> Opener::open_everywhere(Group &group, const std::vector<pid_t> &threads) {
    GroupSpec &spec = group.spec();
    const std::vector<Binding> bindings = spec.bindings(context_);
    std::vector<NewCounters> fresh;
    fresh.reserve(bindings.size() * threads.size());
    for (const Binding &binding : bindings) {
        for (const pid_t thread : threads) {
            if (fallbacks_ && fresh.empty()) {
                fallbacks_->check_size(spec, binding, thread);
            }
            Counters counters = open_at(group, binding, thread);
            if (counters || !context_.options.is_task()) {
                fresh.push_back({binding, std::move(counters)});
            }
        }
    }
    return fresh;
}

Counters Opener::open_on_cpu(Group &group, const Binding &binding) {
    try {
        return open_at(group, binding, -1);
    } catch (const OpenRefused &refused) {
        throw explain(group.spec(), refused);
    }
}

void Opener::open_on_thread(Group &group, pid_t thread) {
    try {
        group.replace(context_, open_everywhere(group, {thread}), scratch_);
    } catch (const OpenRefused &refused) {
        throw explain(group.spec(), refused);
    }
}

Counters Opener::open_at(Group &group, const Binding &binding, pid_t thread) {
    for (int attempt = 1;; attempt++) {
        try {
            return {context_, group.spec(), binding, thread};
        } catch (const OpenRefused &refused) {
            if (is_place_unavailable(group, refused)) {
                return {};
            }
            // ENODEV can be a PMU's refusal, or the CPU may have just come back online. A CPU that
            // is hotplugged continuously can cause that several times in a row.
            if (refused.code != ENODEV || attempt == 31) {
                throw;
            }
        }
    }
}

// Whether the thread or the CPU is unavailable for any event.
bool Opener::is_place_unavailable(Group &group, const OpenRefused &refused) const {
    const Kernel &kernel = context_.kernel;
    if (!refused.place.is_task()) {
        return refused.code == ENODEV && !accepts_events(kernel, refused.place.cpu) &&
               has_perf_events(kernel);
    }
    const int code = kernel.open_event(dummy_attr(), refused.place, -1).error;
    if (code == EACCES && context_.options.has(PERF_SET_CHILDREN) &&
        kernel.open_event(dummy_attr(), {context_.target.pid()}, -1).fd) {
        group.mark_partial(forbidden_child);
        return true;
    }
    return code == ESRCH;
}

Error Opener::explain(const GroupSpec &spec, const OpenRefused &refused) const {
    return spec.attribute_error(
        explain_refusal(context_.kernel, refused.attr, refused.place, refused.code), "cannot open",
        refused.index, refused.place.cpu);
}

} // namespace perfattach
