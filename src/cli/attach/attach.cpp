// SPDX-License-Identifier: MIT
#include "cli/attach/bpf_maps.hpp"
#include "cli/commands.hpp"
#include "cli/common/bpf_object.hpp"
#include "cli/common/event_set.hpp"
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

// An event holds one program, so each program gets its own copy of the event.
EventSet open_set(const AttachOptions &options, size_t programs) {
    perf_set_opts opts = set_options(options.target, 0);
    opts.flags |= PERF_SET_WATCH_CPUS | (options.event ? 0 : PERF_SET_CLOCK_FALLBACK);
    opts.sample_period = options.period;
    opts.sample_hz = options.period == 0 ? options.hz : 0;
    const std::string event = options.event.value_or("cycles");
    EventSet set(join(std::vector(programs, event), ","), opts);
    if (set.events().size() != programs) {
        throw Failure(fmt::format("--event takes one event here, and {} is {}", in_quotes(event),
                                  set.events().size() / programs),
                      exit_usage);
    }
    return set;
}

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

} // namespace

int run_attach(const AttachOptions &options) {
    Output output;
    BpfObject object(options.object, options.programs);
    object.load();

    Run run(options.target);
    EventSet set = open_set(options, object.programs().size());
    std::vector<std::string> names;
    for (const bpf_program *program : object.programs()) {
        set.attach(static_cast<uint32_t>(names.size()), bpf_program__fd(program));
        names.emplace_back(bpf_program__name(program));
    }
    set.start();
    tell(fmt::format("attached {} to {} on {}", join(names, ", "), describe(set.events().front()),
                     count_of(set.info().cpus, "CPU", "CPUs")));
    run.begin();
    run.wait();
    set.stop();

    // Report any gap, such as a CPU that was offline or an event that never got a counter.
    if (const perfattach_error gap = set.explain(0); gap.reason != PERFATTACH_REASON_NONE) {
        tell(gap.message);
    }
    const std::string text = maps_text(object.get(), options.max_entries);
    if (text.empty()) {
        tell("the object has no globals or maps to print");
    }
    output.write(text);
    return run.finish();
}

} // namespace perfattach::cli
