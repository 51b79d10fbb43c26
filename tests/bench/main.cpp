// SPDX-License-Identifier: MIT
// Runs a program's contests and prints a table of ratios. Google Benchmark's flags apply.
#include "compare.hpp"

#include <fmt/format.h>

#include <cstring>

namespace bench {
namespace {

class RatioTable : public benchmark::BenchmarkReporter {
public:
    bool ReportContext(const Context &context) override {
        fmt::print("{} CPUs at {:.0f} MHz\n", context.cpu_info.num_cpus,
                   context.cpu_info.cycles_per_second / 1e6);
        fmt::print(row_format, "benchmark", "peer", "ours, ns", "peer, ns", "ratio", "quartiles",
                   "target");
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override {
        for (const Run &run : runs) {
            if (run.counters.empty()) {
                fmt::print("{:<28} FAILED: {}\n", run.run_name.function_name, failure(run));
                failed_ = true;
            }
            for (const auto &[name, counter] : run.counters) {
                if (name.ends_with(ratio_suffix)) {
                    print_row(run, name.substr(0, name.size() - std::strlen(ratio_suffix)));
                }
            }
        }
    }

    bool failed() const { return failed_; }

private:
    static constexpr const char *row_format = "{:<28} {:<16} {:>9} {:>9} {:>6} {:>12}  {}\n";

    // Google Benchmark 1.8 renamed the field.
    static std::string failure(const auto &run) {
        if constexpr (requires { run.skip_message; }) {
            return run.skip_message;
        } else {
            return run.error_message;
        }
    }

    static void print_row(const Run &run, const std::string &peer) {
        const auto figure = [&](const char *suffix) {
            return run.counters.at(peer + suffix).value;
        };
        const double ratio = figure(ratio_suffix);
        const double target = figure(target_suffix);
        fmt::print(row_format, run.run_name.function_name, peer,
                   fmt::format("{:.0f}", run.counters.at(our_cost).value),
                   fmt::format("{:.0f}", figure(cost_suffix)), fmt::format("{:.3f}", ratio),
                   fmt::format("{:.3f}-{:.3f}", figure(low_suffix), figure(high_suffix)),
                   target > 0 ? fmt::format("{:.3g} {}", target, ratio <= target ? "met" : "MISSED")
                              : "none");
    }

    bool failed_ = false;
};

} // namespace
} // namespace bench

int main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
        return 2;
    }
    bench::add_contests();
    bench::RatioTable table;
    return benchmark::RunSpecifiedBenchmarks(&table) == 0 || table.failed() ? 1 : 0;
}
