// SPDX-License-Identifier: MIT
#include "cli/profile/wall_text.hpp"

#include "cli/common/table.hpp"
#include "cli/common/text.hpp"
#include "cli/profile/states.hpp"
#include "cli/profile/tables.hpp"
#include "cli/profile/text.hpp"
#include "cli/profile/wait_kind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace perfattach::cli {
namespace {

constexpr Table::Column number_column{Table::Column::right};

bool is_of_idle_thread(const perfattach_stack &stack) {
    return (stack.flags & PERFATTACH_STACK_FLAG_IDLE_THREAD) != 0;
}

std::string seconds_text(uint64_t time) {
    return with_commas(static_cast<double>(time) / 1e9, 3) + " s";
}

// Waits by what they wait in, the last function of the program's own code, and that one's caller.
class WaitPlaces {
public:
    void add(const perfattach_stack &stack, std::span<const perfattach_frame> frames) {
        const size_t own = own_frame(frames, stack.executable);
        // With no code of its own, as in a kernel thread, the innermost frame has to do.
        const size_t first_user = stack.user_frames > 0 ? stack.kernel_frames : 0;
        const size_t at = own < frames.size() ? own : first_user;
        const bool is_known = at < frames.size() && stack.end != PERFATTACH_STACK_UNSAMPLED;
        const std::string_view kind = stack.state == PERFATTACH_THREAD_RUNNABLE ? "CPU queue"
                                      : frames.empty()                          ? "unknown"
                                                                                : wait_kind(frames);
        Place &place =
            places_[{std::string(kind), is_known ? function_name(frames[at]) : "[no stack]",
                     is_known && at + 1 < frames.size() ? function_name(frames[at + 1]) : ""}];
        place.time += stack.weight;
        place.threads.emplace(stack.pid, stack.tid);
        threads_.emplace(stack.pid, stack.tid);
    }

    bool empty() const { return places_.empty(); }
    size_t threads() const { return threads_.size(); }

    // With a `whole` of 0, there are no shares.
    std::string text(uint64_t whole, size_t most_rows) const {
        std::vector<const Entry *> sorted;
        sorted.reserve(places_.size());
        for (const Entry &entry : places_) {
            sorted.push_back(&entry);
        }
        std::ranges::stable_sort(sorted, std::greater(),
                                 [](const Entry *entry) { return entry->second.time; });
        Table table({number_column, number_column, number_column, {}, {}});
        table.add({whole != 0 ? "Share" : "", "Time", "Threads", "Waits in", "Function < caller"});
        for (const Entry *entry : std::span(sorted).first(std::min(sorted.size(), most_rows))) {
            const auto &[kind, function, caller] = entry->first;
            const Place &place = entry->second;
            table.add({whole != 0 ? percent(place.time, whole) : "", seconds_text(place.time),
                       with_commas(place.threads.size()), kind,
                       caller.empty() ? function : fmt::format("{} < {}", function, caller)});
        }
        return table.take_text() + more_rows(sorted.size(), most_rows);
    }

private:
    using Thread = std::pair<pid_t, pid_t>;
    struct Place {
        uint64_t time = 0;
        std::set<Thread> threads;
    };
    using Entry = std::pair<const std::array<std::string, 3>, Place>;

    std::map<std::array<std::string, 3>, Place> places_;
    std::set<Thread> threads_;
};

std::string running_functions(const ProfileView &profile, uint64_t whole) {
    Tally tally(profile, {}, [](const perfattach_stack &stack) {
        return stack.state == PERFATTACH_THREAD_RUNNING && !is_of_idle_thread(stack);
    });
    // The table of waits already has the callers.
    std::erase_if(tally.rows,
                  [&](const Tally::Row &row) { return row.self[profile.main_value()] == 0; });
    return tally_table(profile, std::move(tally.rows), {}, whole, 10);
}

} // namespace

std::string wall_clock_tables(const ProfileView &profile) {
    std::map<uint32_t, uint64_t> in_state;
    uint64_t whole = 0;
    WaitPlaces waits;
    WaitPlaces idle;
    for (uint32_t i = 0; i < profile.stacks().size(); i++) {
        const perfattach_stack &stack = profile.stacks()[i];
        if (is_of_idle_thread(stack)) {
            if (stack.state == PERFATTACH_THREAD_BLOCKED) {
                idle.add(stack, profile.frames(i));
            }
            continue;
        }
        if (stack.state != PERFATTACH_THREAD_RUNNING) {
            waits.add(stack, profile.frames(i));
        }
        in_state[stack.state] += stack.weight;
        whole += stack.weight;
    }

    std::vector<std::string> sections;
    if (whole != 0) {
        Table table({number_column, number_column, {}});
        table.add({"Share", "Time", "State"});
        for (const auto &[state, time] : in_state) {
            table.add(
                {percent(time, whole), seconds_text(time), std::string(thread_state_name(state))});
        }
        sections.push_back(table.take_text());
    }
    if (!waits.empty()) {
        sections.push_back("Where threads waited:\n" + waits.text(whole, 15));
    }
    if (in_state.contains(PERFATTACH_THREAD_RUNNING)) {
        sections.push_back("What ran:\n" + running_functions(profile, whole));
    }
    if (!idle.empty()) {
        sections.push_back(fmt::format("{} idle, and in no share above:\n{}",
                                       count_of(idle.threads(), "thread was", "threads were"),
                                       idle.text(0, whole != 0 ? 5 : 25)));
    }
    return join(sections, "\n");
}

} // namespace perfattach::cli
