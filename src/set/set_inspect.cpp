// SPDX-License-Identifier: MIT
// The calls that describe a set and explain its counts.
#include "set/set.hpp"

#include "kernel/perf/refusal.hpp"

namespace perfattach {
namespace {

perf_set_attachment attachment_of(const BpfProgram *program) {
    if (!program) {
        return PERF_SET_ATTACHMENT_NONE;
    }
    return program->uses_links() ? PERF_SET_ATTACHMENT_LINK : PERF_SET_ATTACHMENT_IOCTL;
}

// The file descriptors are the set's own, not duplicates.
void list_fds(const Group &group, size_t index, std::vector<perf_set_fd> &fds) {
    if (!group.spec().event(index).is_opened()) {
        return;
    }
    const size_t slot = group.spec().slot(index);
    for (const Instance &instance : group.instances()) {
        for (size_t part = 0; part < instance.counters.parts(); part++) {
            fds.push_back({instance.counters.fd(part, slot).get(), group.blank_row(index).event,
                           instance.binding.cpu, instance.counters.thread()});
        }
        for (const Counters::Extra &extra : instance.counters.extras()) {
            if (extra.slot == slot) {
                fds.push_back({extra.event.get(), group.blank_row(index).event,
                               instance.binding.cpu, instance.counters.thread()});
            }
        }
    }
}

} // namespace

size_t Set::event_count() const {
    return groups_.back().spec().first_event() + groups_.back().size();
}

Set::Member Set::member(size_t event) {
    if (event >= event_count()) {
        throw invalid_argument("there is no event {}; the set has {}, numbered from 0", event,
                               event_count());
    }
    const auto first_event = [](const Group &group) { return group.spec().first_event(); };
    Group &group = *std::prev(std::ranges::upper_bound(groups_, event, {}, first_event));
    return {group, event - first_event(group)};
}

void Set::refuse_group(uint32_t group) const {
    throw invalid_argument("there is no group {}; the set has {}, numbered from 0", group,
                           groups_.size());
}

const Counters *Set::plain_counters() const {
    const Group &group = groups_.front();
    return groups_.size() == 1 && group.own_read() && !group.spec().reads_from_registers(context_)
               ? &group.instances().front().counters
               : nullptr;
}

perf_set_info Set::info() {
    const auto lock = fork_guard_.lock(mutex_);
    follow_threads();
    perf_set_info info{
        .events = static_cast<uint32_t>(event_count()),
        .groups = static_cast<uint32_t>(groups_.size()),
        .cpus = static_cast<uint32_t>(context_.covered_cpus.describe().size()),
        .running = is_counting(),
        .threads = static_cast<uint32_t>(threads_ ? threads_->size() : 0),
    };
    for (const Group &group : groups_) {
        info.per_cpu_rows += group.per_cpu_rows();
        for (const Instance &instance : group.instances()) {
            info.fds += instance.counters.parts() * group.spec().members().size() +
                        instance.counters.extras().size();
        }
    }
    return info;
}

bool Set::is_running() {
    const auto lock = fork_guard_.lock(mutex_);
    return is_counting();
}

void Set::describe_events(OutArray<perf_set_event> &out) {
    const auto lock = fork_guard_.lock(mutex_);
    out.require(event_count());
    for (size_t number = 0; number < event_count(); number++) {
        const Member target = member(number);
        const Event &event = target.event();
        const perf_event_attr attr =
            event.encodings.empty() ? perf_event_attr{} : event.encodings.front().attr;
        out.append({
            .name = event.name.c_str(),
            .unit = event.unit.c_str(),
            .scale = event.scale,
            .config = attr.config,
            .sample_hz = attr.freq ? attr.sample_freq : 0,
            .sample_period = attr.freq ? 0 : attr.sample_period,
            .type = attr.type,
            .group = static_cast<uint32_t>(&target.group - groups_.data()),
            .flags = target.group.blank_row(target.index).flags,
            .reason = event.unsupported ? event.unsupported->reason() : PERFATTACH_REASON_NONE,
            .attachment = attachment_of(program_of(number)),
            .file = event.file ? event.file->path().c_str() : "",
        });
    }
}

void Set::describe_groups(OutArray<perf_set_group> &out) {
    const auto lock = fork_guard_.lock(mutex_);
    out.require(groups_.size());
    for (const Group &group : groups_) {
        out.append({static_cast<uint32_t>(group.spec().first_event()),
                    static_cast<uint32_t>(group.size())});
    }
}

void Set::describe_cpus(OutArray<perf_set_cpu> &out) {
    const auto lock = fork_guard_.lock(mutex_);
    const std::vector<perf_set_cpu> cpus = context_.covered_cpus.describe();
    out.require(cpus.size());
    std::ranges::for_each(cpus, [&](const perf_set_cpu &cpu) { out.append(cpu); });
}

uint64_t Set::gaps() {
    const auto lock = fork_guard_.lock(mutex_);
    return context_.covered_cpus.gaps();
}

void Set::duplicate_fds(uint32_t event, OutArray<perf_set_fd> &out) {
    const auto lock = fork_guard_.lock(mutex_);
    const bool all = event == PERF_SET_ALL_EVENTS;
    std::vector<perf_set_fd> rows;
    for (size_t number = all ? 0 : event; number < (all ? event_count() : event + 1); number++) {
        const Member target = member(number);
        list_fds(target.group, target.index, rows);
    }
    out.require(rows.size());
    std::vector<Fd> copies;
    copies.reserve(rows.size());
    for (const perf_set_fd &row : rows) {
        copies.push_back(Fd::duplicate(row.fd));
    }
    for (size_t i = 0; i < rows.size(); i++) {
        rows[i].fd = copies[i].release();
        out.append(rows[i]);
    }
}

std::vector<perf_set_fd> Set::borrow_fds(size_t event) {
    const auto lock = fork_guard_.lock(mutex_);
    const Member target = member(event);
    std::vector<perf_set_fd> rows;
    list_fds(target.group, target.index, rows);
    return rows;
}

const char *Set::shortfall() {
    const auto lock = fork_guard_.lock(mutex_);
    for (const Group &group : groups_) {
        if (group.shortfall() || group.drops()) {
            return group.shortfall() ? group.shortfall() : group.drops();
        }
    }
    return nullptr;
}

std::optional<Error> Set::explain(size_t event) {
    const auto lock = fork_guard_.lock(mutex_);
    const Member target = member(event);
    if (target.event().unsupported) {
        return target.event().unsupported;
    }
    try_poll(is_counting());
    target.group.sample(scratch_, false);
    update_tool_events();
    check_for_children(is_counting());
    std::vector<perf_set_count> rows(target.group.size());
    OutArray out(rows.data(), rows.size(), sizeof(perf_set_count));
    target.group.write_totals(out, since_reset, context_.target.flags());
    perf_set_count row = rows[target.index];
    KnownCauses known = causes_for(target.group);
    if (target.event().source == Source::tool) {
        known.partial = Error(ESRCH, PERFATTACH_REASON_GAP,
                              "a process was reaped or orphaned before its time could be read; use "
                              "task-clock");
    }
    // A stale probe ends all counting of the group, so it overrides any other cause.
    if (const Event *probe = target.group.spec().stale_probe()) {
        row.flags = PERF_SET_COUNT_PARTIAL;
        known.partial = probe->file->overwritten();
    }
    return explain_count(target.event().name, row, known);
}

KnownCauses Set::causes_for(const Group &group) const {
    const char *gap = context_.target.shortfall();
    gap = gap ? gap : group.shortfall();
    gap = gap ? gap : group.last_drops();
    gap = gap ? gap
              : "a CPU came or went, or an attach or detach reopened the events; a reset starts a "
                "whole interval";
    return {
        .mixed = child_check_failure_
                     ? child_check_failure_->within("children could not be ruled out")
                     : Error(EOPNOTSUPP, PERFATTACH_REASON_OLD_KERNEL,
                             "it may include the process's children, which only Linux 5.13 and "
                             "later can leave out; count the children too, or update the kernel"),
        .partial = poll_failure_ ? poll_failure_->on_cpu(-1)
                                 : Error(EAGAIN, PERFATTACH_REASON_GAP, "{}", gap),
        .starved = group.spec().may_multiplex() ? explain_starvation(context_.kernel) : "",
        .idle = fmt::format("the target has not run{} while the set was started",
                            opened_on_.empty() ? "" : " on the CPUs that count it"),
    };
}

} // namespace perfattach
