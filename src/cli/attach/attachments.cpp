// SPDX-License-Identifier: MIT
#include "cli/attach/attachments.hpp"

#include "base/event_syntax.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace perfattach::cli {
namespace {

std::string describe(const perf_set_event &event) {
    const bool substituted = (event.flags & PERF_SET_COUNT_SUBSTITUTED) != 0;
    const std::string_view unit = *event.unit != '\0' ? event.unit : "events";
    const std::string rate =
        event.sample_hz != 0
            ? fmt::format("at {} Hz", with_commas(event.sample_hz))
            : fmt::format("every {}", count_of(event.sample_period, "event", unit));
    return fmt::format("{} {}", substituted ? "cpu-clock (cycles is unavailable)" : event.name,
                       rate);
}

bool is_in_file(const Hook &hook) {
    return hook.kind == Hook::Kind::uprobe || hook.kind == Hook::Kind::usdt;
}

} // namespace

Attachments::Attachments(const AttachOptions &options, pid_t pid,
                         const std::vector<bpf_program *> &programs)
    : options_(options), pid_(pid), is_confined_(pid != 0) {
    std::vector<bpf_program *> sampling;
    for (bpf_program *program : programs) {
        const Hook hook = hook_of(program);
        if (hook.kind == Hook::Kind::perf_event) {
            sampling.push_back(program);
            continue;
        }
        // A program gets USDT arguments from maps that only libbpf knows how to fill.
        if (hook.kind == Hook::Kind::by_libbpf || hook.kind == Hook::Kind::usdt) {
            for_libbpf_.push_back(program);
        } else {
            attach_tracing(program, hook);
        }
        is_confined_ &= is_in_file(hook);
        reports_.push_back(fmt::format("attached {} to {} {}", bpf_program__name(program),
                                       hook.event, whom(hook)));
    }
    if (!sampling.empty()) {
        attach_sampling(sampling);
    }
}

// The kernel can confine a tracing program only if it is a uprobe's, and only to one process.
std::string Attachments::whom(const Hook &hook) const {
    return pid_ != 0 && is_in_file(hook) ? fmt::format("in process {}", pid_) : "for every task";
}

// An event holds one program, so each program gets its own copy of the event.
void Attachments::attach_sampling(const std::vector<bpf_program *> &programs) {
    perf_set_opts opts = set_options(options_.target, pid_);
    opts.flags |= PERF_SET_WATCH_CPUS | (options_.event ? 0 : PERF_SET_CLOCK_FALLBACK);
    opts.sample_period = options_.period;
    opts.sample_hz = options_.period == 0 ? options_.hz : 0;
    const std::string event = options_.event.value_or("cycles");
    EventSet &set = sampling_.emplace(join(std::vector(programs.size(), event), ","), opts);
    if (set.events().size() != programs.size()) {
        throw Failure(fmt::format("--event takes one event here, and {} is {}", in_quotes(event),
                                  set.events().size() / programs.size()),
                      exit_usage);
    }
    std::vector<std::string> names;
    for (const bpf_program *program : programs) {
        set.attach(static_cast<uint32_t>(names.size()), bpf_program__fd(program));
        names.emplace_back(bpf_program__name(program));
    }
    reports_.push_back(fmt::format("attached {} to {} {}", join(names, ", "),
                                   describe(set.events().front()),
                                   options_.target.kind() == Target::Kind::system
                                       ? "on " + count_of(set.info().cpus, "CPU", "CPUs")
                                       : "for " + describe(options_.target)));
}

perf_set_opts Attachments::probe_options(const Hook &hook) const {
    if (pid_ == 0 || !is_in_file(hook)) {
        return {};
    }
    return {.scope = PERF_SET_SCOPE_PROCESS,
            .pid = pid_,
            .program = set_options(options_.target, pid_).program};
}

void Attachments::attach_tracing(const bpf_program *program, const Hook &hook) {
    EventSet &set = tracing_.emplace_back(hook.event, probe_options(hook));
    for (uint32_t event = 0; event < set.events().size(); event++) {
        if (set.events()[event].reason == PERFATTACH_REASON_NONE) {
            set.attach(event, bpf_program__fd(program));
        } else {
            tell(set.explain(event).message);
        }
    }
}

// libbpf would look for a library in the caller's places, so it gets the file that a set finds.
std::string Attachments::file_of(const Hook &hook) const {
    const EventSet set(hook.event, probe_options(hook));
    const std::string path = set.events().front().file;
    const std::string in_root = fmt::format("/proc/{}/root{}", pid_, path);
    std::error_code ignored;
    if (!path.starts_with('/')) {
        return "./" + path;
    }
    const bool is_apart = pid_ != 0 && !path.starts_with("/proc/") &&
                          std::filesystem::exists(in_root, ignored) &&
                          !std::filesystem::equivalent(in_root, path, ignored);
    return is_apart ? in_root : path;
}

void Attachments::link(const bpf_program *program, const Hook &hook) {
    take_libbpf_warnings();
    bpf_link *made = nullptr;
    if (hook.kind == Hook::Kind::usdt) {
        const WrittenUsdt probe = split_usdt(hook.event);
        const std::string file = file_of(hook);
        made = bpf_program__attach_usdt(program, pid_ != 0 ? pid_ : -1, file.c_str(),
                                        std::string(probe.provider).c_str(),
                                        std::string(probe.name).c_str(), nullptr);
    } else {
        made = bpf_program__attach(program);
    }
    if (!made) {
        const std::string why = bpf_load_advice(errno);
        throw Failure(fmt::format("cannot attach {} to {}: {}\n{}", bpf_program__name(program),
                                  hook.event, why, take_libbpf_warnings()));
    }
    links_.emplace_back(made, bpf_link__destroy);
}

void Attachments::start() {
    for (const bpf_program *program : for_libbpf_) {
        link(program, hook_of(program));
    }
    for (EventSet &set : tracing_) {
        set.start();
    }
    if (sampling_ && options_.target.kind() != Target::Kind::command) {
        sampling_->start();
    }
    std::ranges::for_each(reports_, tell);
}

void Attachments::stop() {
    links_.clear();
    tracing_.clear();
    if (!sampling_) {
        return;
    }
    sampling_->stop();
    if (const perfattach_error gap = sampling_->explain(0); gap.reason != PERFATTACH_REASON_NONE) {
        tell(gap.message);
    }
}

} // namespace perfattach::cli
