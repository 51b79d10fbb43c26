// SPDX-License-Identifier: MIT
#include "kernel/tasks.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

namespace perfattach {
namespace {

std::optional<pid_t> parse_pid(std::string_view text) {
    const auto number = parse_digits(text, 10);
    return number ? std::optional(static_cast<pid_t>(*number)) : std::nullopt;
}

// The real and effective id of a "Uid" or "Gid" line.
std::pair<uint64_t, uint64_t> ids(std::string_view line) {
    const Halves real = cut(line, '\t');
    return {parse_digits(real.before, 10).value_or(0),
            parse_digits(cut(real.after, '\t').before, 10).value_or(0)};
}

// If a thread exits while procfs is listing it, the listing resumes by position, and skips living
// threads. So a listing is whole only if the next one still has all of it.
std::vector<pid_t> list_task_directory(const std::string &path) {
    constexpr int most_listings = 4;
    const Fd directory = open_directory(path);
    std::vector<pid_t> all;
    std::vector<pid_t> before;
    for (int listing = 0; directory && listing < most_listings; listing++) {
        std::vector<pid_t> now;
        for (DirectoryReader reader(directory, path); const dirent *entry = reader.next();) {
            if (const auto thread = parse_pid(static_cast<const char *>(entry->d_name))) {
                now.push_back(*thread);
            }
        }
        std::ranges::sort(now);
        if (listing > 0 && std::ranges::includes(now, before)) {
            return now;
        }
        all.insert(all.end(), now.begin(), now.end());
        before = std::move(now);
        lseek(directory.get(), 0, SEEK_SET);
    }
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
}

} // namespace

void require_own_procfs(const Kernel &kernel) {
    if (parse_pid(read_link(kernel.proc("self")).value_or("")) != getpid()) {
        throw Error(ENOENT, PERFATTACH_REASON_NOT_MOUNTED,
                    "cannot look at the target's threads: {} is missing or belongs to another pid "
                    "namespace; mount this namespace's procfs there",
                    kernel.proc(""));
    }
}

std::vector<pid_t> list_threads(const Kernel &kernel, pid_t pid, bool descendants) {
    std::vector<pid_t> threads;
    std::set<pid_t> seen; // a process that is reparented meanwhile can be listed twice
    for (std::vector<pid_t> processes = {pid}; !processes.empty();) {
        const std::string tasks = kernel.proc(fmt::format("{}/task/", processes.back()));
        processes.pop_back();
        for (const pid_t thread : list_task_directory(tasks)) {
            threads.push_back(thread);
            if (!descendants) {
                continue;
            }
            const std::string children =
                read_text(fmt::format("{}{}/children", tasks, thread)).value_or("");
            for (const std::string_view word : split(children, ' ')) {
                if (const auto child = parse_pid(word); child && seen.insert(*child).second) {
                    processes.push_back(*child);
                }
            }
        }
    }
    std::ranges::sort(threads);
    threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
    return threads;
}

bool can_list_children(const Kernel &kernel) {
    return exists(kernel.proc(fmt::format("self/task/{}/children", own_thread_id())));
}

std::string_view status_field(std::string_view status, std::string_view name) {
    while (!status.empty()) {
        const Halves lines = cut(status, '\n');
        if (const Halves field = cut(lines.before, ':'); field.before == name) {
            return trim(field.after);
        }
        status = lines.after;
    }
    return {};
}

std::optional<TaskStatus> read_task_status(const Fd &task_directory) {
    std::array<char, 8192> buffer;
    const auto text = read_into(task_directory.get(), "status", buffer);
    struct stat file{};
    if (!text || fstatat(task_directory.get(), "status", &file, 0) != 0) {
        return std::nullopt;
    }
    const auto [real_user, user] = ids(status_field(*text, "Uid"));
    const auto [real_group, group] = ids(status_field(*text, "Gid"));
    // A thread releases its address space early in its exit, before it is a zombie.
    const bool exited =
        status_field(*text, "VmSize").empty() && status_field(*text, "Kthread") != "1";
    return TaskStatus{
        .exited = exited,
        .last = status_field(*text, "Threads") == "1",
        .set_id = real_user != user || real_group != group,
        .root = user == 0,
        // procfs makes root the owner of an undumpable task's files.
        .undumpable = !exited && file.st_uid != user,
    };
}

// glibc has wrappers for these two only from 2.30 on.
pid_t own_thread_id() {
    return static_cast<pid_t>(syscall(SYS_gettid));
}

bool own_thread_exists(pid_t tid) {
    return syscall(SYS_tgkill, getpid(), tid, 0) == 0 || errno != ESRCH;
}

} // namespace perfattach
