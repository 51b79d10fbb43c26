// SPDX-License-Identifier: MIT
#include "cli/commands.hpp"
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/stream/record_text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

RecordStream stream_for(const StreamOptions &options, pid_t pid) {
    constexpr uint32_t printed_fields = PERFATTACH_FIELD_TIME | PERFATTACH_FIELD_TASK |
                                        PERFATTACH_FIELD_IP | PERFATTACH_FIELD_ADDRESS |
                                        PERFATTACH_FIELD_PERIOD | PERFATTACH_FIELD_RAW |
                                        PERFATTACH_FIELD_WEIGHT | PERFATTACH_FIELD_DATA_SOURCE;
    perf_set_opts set_opts = set_options(options.target, pid);
    set_opts.sample_hz = options.hz;
    set_opts.sample_period = options.period;
    // A chain is named when it is read, which should be while its process still runs.
    const bool has_chains = (options.more_fields & PERFATTACH_FIELD_CHAIN) != 0;
    return {join(options.events, ","),
            set_opts,
            {.flags = options.unordered ? uint32_t{PERFATTACH_STREAM_UNORDERED} : 0,
             .fields = printed_fields | options.more_fields,
             .delay_ms = has_chains ? 6U : 0,
             .buffer_bytes = options.buffer_bytes}};
}

// An event that never happened needs no explanation, but one that could not be seen does.
void tell_what_is_missing(RecordStream &stream) {
    std::set<std::string> causes;
    for (uint32_t event = 0; event < stream.set().events().size(); event++) {
        const perfattach_error why = stream.set().explain(event);
        if (why.reason != PERFATTACH_REASON_NONE && why.reason != PERFATTACH_REASON_IDLE &&
            causes.insert(why.message).second) {
            tell(why.message);
        }
    }
    if (const perfattach_stream_info info = stream.info(); info.lost > 0) {
        tell(fmt::format("{} of {} lost; raise --buffer-size or the period", with_commas(info.lost),
                         count_of(info.lost + info.delivered, "sample was", "samples were")));
    }
}

} // namespace

int run_stream(const StreamOptions &options) {
    const Target &target = options.target;
    Output output(options.output,
                  !options.json && !target.command.empty() ? STDERR_FILENO : STDOUT_FILENO);
    if (options.json) {
        output.divert_stdout();
    }
    Run run(target);
    // First, as the stream's buffers may take all the locked memory that is left.
    std::optional<LateNamer> namer;
    if ((options.more_fields & PERFATTACH_FIELD_CHAIN) != 0) {
        namer.emplace(PERFATTACH_SYMBOLIZER_NO_LINES, set_options(target, run.target_pid()), 0);
    }
    RecordStream stream = stream_for(options, run.target_pid());
    RecordText text(stream, namer ? &*namer : nullptr, options.json);
    const auto print = [&](std::span<const perfattach_record> records) {
        output.write(text.of(records));
        output.commit();
    };
    if (target.kind() != Target::Kind::command) {
        stream.start();
    }
    run.begin();
    if (namer) {
        namer->remember(run.target_pid());
    }
    for (const int fd = stream.info().fd; run.wait_for(fd);) {
        stream.read(print);
    }
    stream.finish(print);
    tell_what_is_missing(stream);
    return run.finish();
}

} // namespace perfattach::cli
