// SPDX-License-Identifier: MIT
#include "cli/common/output.hpp"
#include "cli/common/run.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/profiler.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"
#include "cli/top/keyboard.hpp"

#include <algorithm>
#include <set>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;

// One interval alone has too few samples for the rows to stay in place.
constexpr size_t intervals_shown = 5;

class TopView {
public:
    TopView(const TopOptions &options, Output &output)
        : options_(options), grouping_(Grouping::parse(options.table.by)), output_(output),
          // A command's own output would be wiped with the screen.
          is_live_(output.is_terminal() && options.profile.target.command.empty()) {}

    bool is_live() const { return is_live_; }

    void show(ProfileView latest) {
        recent_.push_back(std::move(latest));
        if (recent_.size() > intervals_shown) {
            recent_.pop_front();
        }
        const ProfileView profile = merged(recent_);
        std::vector<std::string> lines = stored_summary(profile);
        if (!is_live_) {
            // In a log, a note is told once.
            const auto was_told = [&](const std::string &note) {
                return !told_.insert(note).second;
            };
            lines.erase(std::remove_if(lines.begin() + 1, lines.end(), was_told), lines.end());
        }
        std::string text;
        for (const std::string &line : lines) {
            text += escaped(line) + '\n';
        }
        constexpr size_t other_lines = 4;
        const size_t taken = lines.size() + other_lines;
        const size_t room =
            is_live_ ? std::max(output_.terminal_lines(), taken + 1) - taken : usual_rows;
        const size_t rows = options_.table.rows != 0 ? options_.table.rows : room;
        Tally tally(profile, grouping_);
        std::erase_if(tally.rows,
                      [](const Tally::Row &row) { return std::ranges::max(row.self) == 0; });
        tally.rows = hottest_rows(profile, std::move(tally.rows));
        tally.rows.resize(std::min(tally.rows.size(), rows));
        text += '\n' + tally_table(profile, std::move(tally.rows), grouping_,
                                   profile.value_types()[profile.main_value()].total, rows);
        // Clears the screen, and cuts long lines off meanwhile.
        output_.write(is_live_ ? "\033[H\033[J\033[?7l" + text + "\033[?7h" : text + '\n');
    }

private:
    const TopOptions &options_;
    Grouping grouping_;
    Output &output_;
    bool is_live_;
    std::deque<ProfileView> recent_;
    std::set<std::string> told_;
};

} // namespace

int run_top(const TopOptions &options) {
    Output output;
    TopView view(options, output);
    const Target target = run_target(options.profile);
    Run run(target);
    ProfileOptions sampling = options.profile;
    if (Grouping::parse(options.table.by).by == Grouping::By::line) {
        sampling.flags |= PERFATTACH_PROFILE_SOURCE_LINES;
    }
    TargetProfiler profiler(sampling, run.target_pid(), false);
    const Keyboard keyboard(view.is_live());
    profiler.start();
    run.begin();
    const std::chrono::nanoseconds interval = options.interval.value_or(1s);
    for (auto due = interval;
         run.wait_until(due, keyboard.fd()) && !profiler.has_lost_its_target();) {
        if (run.elapsed() >= due) {
            view.show(profiler.take());
            due = (run.elapsed() / interval + 1) * interval;
        } else if (keyboard.says_quit()) {
            break;
        }
    }
    profiler.stop();
    view.show(profiler.take());
    return run.finish();
}

} // namespace perfattach::cli
