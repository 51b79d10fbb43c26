// SPDX-License-Identifier: MIT
#include "kernel/child_watch.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdio>
#include <ratio>

namespace perfattach {

template <typename Visit>
bool ChildWatch::for_each_child(Visit visit) const {
    const Fd tasks = open_directory(tasks_path_);
    for (DirectoryReader reader(tasks, tasks_path_); const dirent *thread = reader.next();) {
        if (thread->d_name[0] == '.') {
            continue;
        }
        std::array<char, NAME_MAX + 16> path{};
        (void)std::snprintf(path.data(), path.size(), "%s/children", thread->d_name);
        // One read returns at most a page.
        std::array<char, 4096> buffer;
        std::string_view list = read_into(tasks.get(), path.data(), buffer).value_or("");
        if (constexpr size_t longest_entry = 16; list.size() > buffer.size() - longest_entry) {
            return false;
        }
        while (!list.empty()) {
            visit(parse_digits(take_word(list), 10).value_or(0));
        }
    }
    return true;
}

ChildWatch::ChildWatch(const Kernel &kernel, pid_t pid)
    : pid_(pid), stat_path_(kernel.proc(fmt::format("{}/stat", pid))),
      tasks_path_(kernel.proc(fmt::format("{}/task", pid))),
      usage_(read_reaping().value_or(Reaping{}).usage) {
    for_each_child([&](uint64_t child) { children_.push_back(child); });
    std::ranges::sort(children_);
}

// The children are listed first, so that one that is reaped meanwhile shows in the usage totals.
ChildWatch::Verdict ChildWatch::new_children() const {
    bool is_any_new = false;
    const bool has_all = for_each_child(
        [&](uint64_t child) { is_any_new |= !std::ranges::binary_search(children_, child); });
    const std::optional<Reaping> reaping = read_reaping();
    // When a process exits, its children are reparented.
    if (!reaping || reaping->has_exited) {
        return Verdict::unknown;
    }
    if (is_any_new || reaping->usage != usage_) {
        return Verdict::some;
    }
    return has_all && !reaping->is_automatic ? Verdict::none : Verdict::unknown;
}

std::optional<ChildWatch::Reaping> ChildWatch::read_reaping() const {
    // The fields' numbers in proc(5).
    enum { state = 3, cminflt = 11, cmajflt = 13, cutime = 16, cstime = 17 };
    enum { num_threads = 20, sigignore = 33 };
    std::array<char, 1024> buffer;
    std::string_view text = read_into(AT_FDCWD, stat_path_.c_str(), buffer).value_or("");
    const size_t end_of_name = text.rfind(')');
    if (end_of_name == std::string_view::npos) {
        return std::nullopt;
    }
    text.remove_prefix(end_of_name + 1);
    const bool is_zombie = take_word(text) == "Z";
    std::array<uint64_t, sigignore + 1> fields{};
    for (uint64_t &field : std::span(fields).subspan(state + 1)) {
        field = parse_digits(take_word(text), 10).value_or(0);
    }
    struct sigaction own{};
    rusage reaped{}; // finer than clock ticks, which miss a short-lived vfork child
    if (pid_ == getpid()) {
        sigaction(SIGCHLD, nullptr, &own);
        getrusage(RUSAGE_CHILDREN, &reaped);
    }
    const auto microseconds = [](timeval time) {
        return (static_cast<uint64_t>(time.tv_sec) * std::micro::den) + time.tv_usec;
    };
    return Reaping{
        .usage = fields[cminflt] + fields[cmajflt] + fields[cutime] + fields[cstime] +
                 microseconds(reaped.ru_utime) + microseconds(reaped.ru_stime),
        .is_automatic =
            (fields[sigignore] >> (SIGCHLD - 1) & 1) != 0 || (own.sa_flags & SA_NOCLDWAIT) != 0,
        .has_exited = is_zombie && fields[num_threads] <= 1,
    };
}

} // namespace perfattach
