// SPDX-License-Identifier: MIT
#include "set/clone_watch.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace perfattach {
namespace {

bool makes_a_task(uint64_t syscall) {
#ifdef __NR_fork
    if (syscall == __NR_fork || syscall == __NR_vfork) {
        return true;
    }
#endif
    return syscall == __NR_clone || syscall == __NR_clone3;
}

perf_event_attr first_user_sample() {
    perf_event_attr attr = dummy_attr();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = 100'000;
    attr.task = 1;
    return attr;
}

} // namespace

// The `syscall` file needs ptrace permission. Without it, only the state in `stat` is available.
bool CloneWatch::Suspect::sleeps_outside_clone() const {
    std::array<char, 256> buffer;
    const Fd file(open(syscall_path.c_str(), O_RDONLY | O_CLOEXEC));
    if (const ssize_t bytes = read(file.get(), buffer.data(), buffer.size()); bytes > 0) {
        const std::string_view first = cut({buffer.data(), static_cast<size_t>(bytes)}, ' ').before;
        return !first.starts_with("running") && !makes_a_task(parse_digits(first, 10).value_or(0));
    }
    const std::string_view stat = read_into(AT_FDCWD, stat_path.c_str(), buffer).value_or("");
    const std::string_view state = trim(stat.substr(stat.rfind(')') + 1));
    return !state.starts_with('R') && !state.starts_with('D');
}

CloneWatch::CloneWatch(const Kernel &kernel, std::span<const pid_t> threads, bool with_children)
    : known_(threads.begin(), threads.end()), with_children_(with_children) {
    const pid_t caller = own_thread_id();
    for (const pid_t thread : threads) {
        const std::string directory = kernel.proc(fmt::format("{0}/task/{0}/", thread));
        Suspect suspect{directory + "syscall", directory + "stat"};
        if (thread == caller || suspect.sleeps_outside_clone()) {
            continue;
        }
        Opened opened = kernel.open_event(first_user_sample(), {thread}, -1);
        if (opened.error == EMFILE || opened.error == ENOMEM) {
            throw system_error(opened.error, "watch a running thread");
        }
        if (opened.fd) {
            suspect.event = std::move(opened.fd);
            suspect.ring = if_readable([&] {
                return std::optional<RingBuffer>({suspect.event.get(), size_t(getpagesize())});
            });
            // It stops by itself after one sample.
            kernel.control(suspect.event.get(), PERF_EVENT_IOC_REFRESH, suspect.ring ? 1 : 0);
            suspects_.push_back(std::move(suspect));
        }
    }
    const uint64_t deadline = monotonic_now() + (second / 10);
    while (!has_missed_a_task() && !is_clear() && monotonic_now() < deadline) {
        pause_briefly();
    }
}

bool CloneWatch::has_missed_a_task() {
    suspects_.remove_if([&](Suspect &suspect) {
        // Checked first, so that a clone that ended before the sleep has its record in the ring.
        const bool sleeps = suspect.sleeps_outside_clone();
        if (!suspect.ring) {
            return sleeps;
        }
        RingBuffer &ring = *suspect.ring;
        if (ring.load_head(); ring.empty()) {
            return sleeps;
        }
        if (std::bit_cast<perf_event_header>(ring.word(0)).type == PERF_RECORD_FORK) {
            const pid_t pid = std::bit_cast<std::array<pid_t, 2>>(ring.word(1))[0];
            const pid_t tid = std::bit_cast<std::array<pid_t, 2>>(ring.word(2))[0];
            has_missed_ |=
                (with_children_ || pid != tid) && !std::ranges::binary_search(known_, tid);
        }
        return true;
    });
    return has_missed_;
}

} // namespace perfattach
