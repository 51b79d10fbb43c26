// SPDX-License-Identifier: MIT
// A set's BPF programs and filled maps.
#include "set/set.hpp"

namespace perfattach {
namespace {

void check_can_fire(const Event &event) {
    const auto never = [](std::string_view why) {
        return Error(EINVAL, PERFATTACH_REASON_NEVER_FIRES, "the program would never fire: {}",
                     why);
    };
    if (event.unsupported) {
        throw never(event.unsupported->what());
    }
    if (event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY) ||
        event.is_generic(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT)) {
        throw never("this event counts nothing; use cpu-clock");
    }
    if (!event.filter.empty()) {
        throw not_honoured(
            "the kernel would run the program on every hit, whatever the filter says; "
            "filter in the program");
    }
    if (!event.is_tracing() && event.encodings.front().attr.sample_period == 0) {
        throw never("the event only counts; open it as a group's leader with sample_hz or "
                    "sample_period, or give it a period= term");
    }
}

} // namespace

void Set::attach(size_t event, int program_fd, uint64_t cookie) {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    const Member target = member(event);
    GroupSpec &spec = target.group.spec();
    spec.attributing_errors("cannot attach to", target.index, [&] {
        BpfProgram program(context_.kernel, program_fd, cookie);
        if (program_of(event)) {
            throw Error(EEXIST, PERFATTACH_REASON_ATTACHED, "it has a program; detach that first");
        }
        check_can_fire(target.event());
        if (cookie != 0 && !program.uses_links()) {
            throw not_honoured("a cookie needs BPF links, which came with Linux 5.15; pass 0");
        }
        poll(is_counting());
        if ((context_.target.flags() & PERF_SET_COUNT_ENDED) != 0) {
            throw Error(ESRCH, PERFATTACH_REASON_NO_TARGET, "the set's target is gone");
        }
        if (const Event *probe = spec.stale_probe()) {
            throw probe->file->overwritten();
        }
        notice_exec();
        if (!target.event().is_tracing()) {
            watch_cpus_if_needed();
            attach_sampling(target, std::move(program));
            return;
        }
        const auto hook =
            hooks_.try_emplace(event, context_, spec, target.index, std::move(program)).first;
        try {
            if (is_counting()) {
                arm(event, hook->second);
                check_for_drops();
            }
        } catch (...) {
            hooks_.erase(hook);
            throw;
        }
    });
}

void Set::arm(size_t event, TracingHook &hook) {
    hook.arm();
    if (const Event &traced = member(event).event(); traced.source == Source::tracepoint) {
        hidden_hits_.note_attached(hook.program(), traced.encodings.front().attr.config);
    }
}

void Set::attach_sampling(Member target, BpfProgram program) {
    GroupSpec &spec = target.group.spec();
    if (program.type() != BPF_PROG_TYPE_PERF_EVENT) {
        throw Error(EINVAL, PERFATTACH_REASON_BAD_PROGRAM,
                    "it takes a perf_event program, but this is a {} program", program.type_name());
    }
    if (spec.inherits(context_) && program.cookie() != 0) {
        throw not_honoured("threads and children that inherit the event would see cookie 0; pass "
                           "0, or use the thread, cgroup or system scope");
    }
    if (spec.inherits(context_) && context_.target.child_watch()) {
        throw not_honoured("before Linux 5.13 the program would fire in the process's children "
                           "too; ask for them, and filter in the program");
    }
    if (context_.target.has_untracked_children()) {
        throw not_honoured("the program would miss the threads and children that the thread has "
                           "made since the open; attach earlier, or use the process scope");
    }
    // Copies that threads have already inherited would not get the program, and an ioctl cannot be
    // undone if a later one fails. Reopening the events avoids both problems.
    const bool in_place = !spec.inherits(context_) && program.uses_links();
    const BpfProgram &kept = spec.programs.emplace(target.index, std::move(program)).first->second;
    try {
        if (!in_place) {
            reopen({&target.group, 1});
            return;
        }
        for (Instance &instance : target.group.instances()) {
            spec.attributing_errors(
                "cannot attach to", target.index,
                [&] { instance.counters.attach(target.slot(), kept); }, instance.binding.cpu);
        }
    } catch (...) {
        for (Instance &instance : target.group.instances()) {
            instance.counters.drop_links(target.slot());
        }
        spec.programs.erase(target.index);
        throw;
    }
}

void Set::detach(size_t event) {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    const Member target = member(event);
    target.group.spec().attributing_errors("cannot detach from", target.index, [&] {
        if (!program_of(event)) {
            throw Error(ENOENT, PERFATTACH_REASON_NOT_ATTACHED, "it has no program");
        }
        if (hooks_.erase(event) == 0) {
            try_poll(is_counting());
            notice_exec();
            detach_sampling(target);
        } else if (is_counting()) {
            check_for_drops();
        }
    });
}

void Set::detach_sampling(Member target) {
    GroupSpec &spec = target.group.spec();
    auto node = spec.programs.extract(target.index);
    const BpfProgram &program = node.mapped();
    bool detached = !spec.inherits(context_) && program.uses_links();
    for (Instance &instance : detached ? target.group.instances() : std::span<Instance>()) {
        instance.counters.drop_links(target.slot());
        for (size_t part = 0; part < instance.counters.parts(); part++) {
            detached = detached && !program.is_occupied(instance.counters.fd(part, target.slot()));
        }
    }
    // Otherwise the program stays on the old events, which the reopen stops permanently.
    try {
        if (!detached) {
            reopen({&target.group, 1});
        }
    } catch (...) {
        spec.programs.insert(std::move(node));
        throw;
    }
}

const BpfProgram *Set::program_of(size_t event) {
    if (const auto hook = hooks_.find(event); hook != hooks_.end()) {
        return &hook->second.program();
    }
    const Member target = member(event);
    const auto &programs = target.group.spec().programs;
    const auto found = programs.find(target.index);
    return found == programs.end() ? nullptr : &found->second;
}

size_t Set::fill_map(size_t event, int map_fd, uint32_t first_key) {
    const auto lock = fork_guard_.lock(mutex_);
    const ForkGuard::Change change(fork_guard_);
    const Member target = member(event);
    if (const auto &lack = target.event().unsupported) {
        throw Error(*lack);
    }
    if (!target.event().is_opened()) {
        throw not_honoured("the kernel does not count this event, so BPF cannot read it");
    }
    std::list<MapFill> added;
    target.group.spec().attributing_errors("cannot fill the map with", target.index, [&] {
        PerfEventArray map(context_.kernel, map_fd, first_key);
        poll(is_counting());
        watch_cpus_if_needed();
        // A failure here also removes the entries that an earlier fill put in the same map.
        fills_are_stale_ = true;
        added.emplace_back(context_, target.group, target.index, std::move(map)).update();
        fills_are_stale_ = false;
    });
    const MapFill &fill = added.front();
    const auto earlier = std::ranges::find(fills_, fill.map_id(), &MapFill::map_id);
    if (earlier != fills_.end()) {
        fills_.erase(earlier);
    }
    fills_.splice(fills_.end(), added);
    return fill.size();
}

} // namespace perfattach
