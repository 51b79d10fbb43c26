// SPDX-License-Identifier: MIT
// Opening and closing a set of the usual size, and one ten times as large.
#include "compare.hpp"
#include "events.hpp"

#include <fmt/format.h>

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>
#include <thread>

namespace bench {
namespace {

constexpr int usual_groups = 2;
constexpr int process_threads = 4;

/// Threads that sleep until this is destroyed, so that a process has more than one.
class IdleThreads {
public:
    explicit IdleThreads(int count) {
        const std::shared_future<void> end = end_.get_future();
        for (int i = 0; i < count; i++) {
            threads_.emplace_back([end] { end.wait(); });
        }
    }

private:
    std::vector<std::jthread> threads_;
    std::promise<void> end_; // Destroyed first, which wakes the threads.
};

Turn library_opens(perf_set_scope scope, int groups) {
    return timed(1, [scope, events = event_string(groups)] { open_set(events, scope); });
}

/// The peer is given its CPUs or threads beforehand: finding them counts against the library alone.
Turn bare_opens(perf_set_scope scope, int groups) {
    return timed(1, [scope, groups, places = places_of(scope)] {
        const BareGroups opened(places, groups, scope == PERF_SET_SCOPE_PROCESS);
    });
}

void read_once(const char *path) {
    std::array<char, 256> text;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (read(file, text.data(), text.size()) <= 0) {
        throw std::system_error(errno, std::generic_category(), path);
    }
    close(file);
}

void list_own_threads() {
    std::array<char, 4096> entries;
    const int directory = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (syscall(SYS_getdents64, directory, entries.data(), entries.size()) > 0) {
    }
    close(directory);
}

/// The floor: the same with the least that must be asked of the kernel, and nothing parsed. For a
/// process that is its threads, whether one is in clone(), and its threads again.
Turn bare_opens_with_lookups(perf_set_scope scope, int groups) {
    const std::vector<Place> places = places_of(scope);
    std::vector<std::string> paths;
    for (const Place &place : places) {
        if (place.tid > 0 && place.tid != getpid()) {
            paths.push_back(fmt::format("/proc/{}/syscall", place.tid));
        }
    }
    return timed(1, [scope, groups, places, paths] {
        const bool is_process = scope == PERF_SET_SCOPE_PROCESS;
        is_process ? list_own_threads() : read_once("/sys/devices/system/cpu/online");
        const BareGroups opened(places, groups, is_process);
        for (const std::string &path : paths) {
            read_once(path.c_str());
        }
        if (is_process) {
            list_own_threads();
        }
    });
}

Contest open_contest(perf_set_scope scope, int times) {
    stay_on_cpu(sched_getcpu());
    const auto threads = std::make_shared<IdleThreads>(process_threads - 1);
    // The kernel patches its own code when the first event of a kind opens and the last one closes.
    // That would dwarf the work of both sides, so one group stays open throughout.
    const auto held = std::make_shared<BareGroups>(places_of(PERF_SET_SCOPE_THREAD), 1, false);

    const int groups = times * usual_groups;
    Contest contest;
    contest.ours = [threads, held, turn = library_opens(scope, groups)] { return turn(); };
    contest.add_peer("bare syscalls", 1.15, bare_opens(scope, groups));
    if (scope != PERF_SET_SCOPE_THREAD) {
        contest.add_peer("with lookups", 1.15, bare_opens_with_lookups(scope, groups));
    }
    if (times > 1) {
        contest.add_peer(fmt::format("ours, {} events", usual_groups * group_size), 1.1 * times,
                         library_opens(scope, usual_groups));
    }
    return contest;
}

void add_open(const char *scope_name, perf_set_scope scope) {
    for (const int times : {1, 10}) {
        add_contest(fmt::format("open/{}/{}", scope_name, times * usual_groups * group_size),
                    6000 / times, [=] { return open_contest(scope, times); });
    }
}

} // namespace

void add_contests() {
    add_open("thread", PERF_SET_SCOPE_THREAD);
    add_open("process", PERF_SET_SCOPE_PROCESS);
    add_open("system", PERF_SET_SCOPE_SYSTEM);
}

} // namespace bench
