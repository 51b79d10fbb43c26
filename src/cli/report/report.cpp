// SPDX-License-Identifier: MIT
#include "cli/common/text.hpp"
#include "cli/profile/outputs.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"
#include "cli/report/calls.hpp"

namespace perfattach::cli {
namespace {

// Merges now and then, so that thousands of files need not all be in memory.
ProfileView read_all(const std::vector<std::string> &paths) {
    constexpr size_t batch = 64;
    std::deque<ProfileView> profiles;
    for (const std::string &path : paths) {
        if (profiles.size() == batch) {
            ProfileView sum = merged(profiles);
            profiles.clear();
            profiles.push_back(std::move(sum));
        }
        profiles.push_back(read_profile(path));
    }
    return profiles.size() == 1 ? std::move(profiles.front()) : merged(profiles);
}

std::string report_tables(const ReportOptions &options, const Grouping &grouping,
                          const ProfileView &profile) {
    const size_t rows = options.table.rows != 0 ? options.table.rows : usual_rows;
    std::vector<std::string> tables;
    if (options.table.by) {
        tables.push_back(grouped_table(profile, grouping, rows));
    }
    if (options.callers) {
        tables.push_back(calls_table(profile, *options.callers, Calls::callers, rows));
    }
    if (options.callees) {
        tables.push_back(calls_table(profile, *options.callees, Calls::callees, rows));
    }
    return tables.empty() ? usual_tables(profile, rows) : join(tables, "\n");
}

} // namespace

int run_report(const ReportOptions &options) {
    const Grouping grouping = Grouping::parse(options.table.by);
    ProfileOutputs outputs(options.output, STDOUT_FILENO);
    if ((options.table.by || options.callers || options.callees) && !outputs.has_table()) {
        throw Failure("--by, --callers and --callees make a table, and no output is one; add -o -",
                      exit_usage);
    }
    const ProfileView profile = read_all(options.files);
    for (const std::string &line : stored_summary(profile)) {
        tell(line);
    }
    outputs.write(profile, [&] { return report_tables(options, grouping, profile); });
    return 0;
}

} // namespace perfattach::cli
