// SPDX-License-Identifier: MIT
#include "cli/common/progress.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/outputs.hpp"
#include "cli/profile/profiler.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"

#include <fmt/format.h>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;

void wait_with_progress(const ProfileOptions &options, Run &run, TargetProfiler &profiler) {
    Progress progress(!options.target.command.empty());
    while (run.wait_until(run.elapsed() + 250ms) && !profiler.has_lost_its_target()) {
        // Asking for the numbers wakes the profiler's threads.
        if (!Progress::is_visible()) {
            continue;
        }
        const perfattach_profiler_info info = profiler.info();
        progress.show(fmt::format("profiling: {} s, {}{}", run.elapsed() / 1s,
                                  count_of(info.reported, "sample", "samples"),
                                  info.lost > 0 ? ", " + with_commas(info.lost) + " lost" : ""));
    }
}

ProfileView collect(ProfileOptions options, const ProfileOutputs &outputs, Run &run) {
    if (outputs.has(PERFATTACH_FORMAT_SPEEDSCOPE)) {
        options.flags |= PERFATTACH_PROFILER_OPT_TIMELINE;
    }
    TargetProfiler profiler(options, run.target_pid(), outputs.has(PERFATTACH_FORMAT_OTLP));
    profiler.start();
    run.begin();
    wait_with_progress(options, run, profiler);
    profiler.stop();
    return profiler.take();
}

} // namespace

int run_profile(const ProfileOptions &options) {
    if (options.target.kind() == Target::Kind::system && !options.target.all_cpus) {
        throw Failure("nothing to profile; give a command, -p PID, -G CGROUP, --mntns ID, or -a "
                      "for the whole system",
                      exit_usage);
    }
    ProfileOutputs outputs(options.output,
                           options.target.command.empty() ? STDOUT_FILENO : STDERR_FILENO);
    outputs.divert_stdout();
    const Target target = run_target(options);
    Run run(target);
    const ProfileView profile = collect(options, outputs, run);
    for (const std::string &line : profile_summary(profile, options.stack_bytes)) {
        tell(line);
    }
    outputs.write(profile, [&] { return usual_tables(profile, usual_rows); });
    return run.finish();
}

} // namespace perfattach::cli
