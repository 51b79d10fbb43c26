// SPDX-License-Identifier: MIT
#include "profiled_run.hpp"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <system_error>
#include <thread>

namespace bench {
namespace {

constexpr double mib = 1 << 20;

int checked(int result, const std::string &what) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return result;
}

std::string content_of(const std::string &path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

// The number that follows some words, with or without commas; 0 if they are not there.
double number_after(std::string text, const std::string &words) {
    std::erase(text, ',');
    const size_t at = text.find(words);
    return at == std::string::npos ? 0 : std::strtod(&text[at + words.size()], nullptr);
}

double milliseconds(const timeval &time) {
    return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_usec) / 1e3);
}

// Holds a process's BPF programs, so that their run time can be read after it has ended.
class BpfClock {
public:
    // The kernel times programs for as long as the first descriptor is open.
    BpfClock() : fds_{checked(bpf_enable_stats(BPF_STATS_RUN_TIME), "time BPF programs")} {}
    BpfClock(const BpfClock &) = delete;
    BpfClock &operator=(const BpfClock &) = delete;
    ~BpfClock() { std::ranges::for_each(fds_, close); }

    void hold_programs_of(pid_t pid) {
        std::set<uint32_t> ids;
        for (const auto &file :
             std::filesystem::directory_iterator(fmt::format("/proc/{}/fdinfo", pid))) {
            ids.insert(static_cast<uint32_t>(number_after(content_of(file.path()), "prog_id:")));
        }
        ids.erase(0);
        for (const uint32_t id : ids) {
            fds_.push_back(checked(bpf_prog_get_fd_by_id(id), "open a BPF program"));
        }
    }

    double milliseconds() const {
        double sum = 0;
        for (const int fd : fds_) {
            sum +=
                number_after(content_of(fmt::format("/proc/self/fdinfo/{}", fd)), "run_time_ns:");
        }
        return sum / 1e6;
    }

private:
    std::vector<int> fds_;
};

// The tool has started the worker, which is given its command through the tool's standard input.
Cost supervise(Child &tool, const Work &work, BpfClock *clock) {
    tool.answer();
    if (clock) {
        clock->hold_programs_of(tool.pid());
    }
    tool.ask(work.command);
    const double workers_ms = static_cast<double>(tool.ask("cpu-time")) / 1e3;
    Cost cost = tool.finish();
    cost.bpf_ms = clock ? clock->milliseconds() : 0;
    cost.cpu_ms += cost.bpf_ms - workers_ms;
    return cost;
}

} // namespace

ScratchFile::ScratchFile(const char *suffix)
    : path(std::filesystem::temp_directory_path() /
           fmt::format("perfattach-bench-{}{}", getpid(), suffix)) {}

ScratchFile::~ScratchFile() {
    unlink(path.c_str());
}

double ScratchFile::mebibytes() const {
    return static_cast<double>(std::filesystem::file_size(path)) / mib;
}

Child::Child(const Words &command) : messages_(memfd_create("messages", MFD_CLOEXEC)) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    socket_ = ends[0];
    std::vector<char *> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](const std::string &word) {
        return const_cast<char *>(word.c_str());
    });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages_, STDERR_FILENO);
    errno = posix_spawnp(&pid_, command[0].c_str(), &actions, nullptr, arguments.data(), environ);
    checked(-errno, "run " + command[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

Child::~Child() {
    close(socket_);
    close(messages_);
    waitpid(pid_, nullptr, 0);
}

long Child::answer() const {
    std::array<char, 32> line{};
    if (read(socket_, line.data(), line.size() - 1) <= 0) {
        throw std::runtime_error("the worker has ended: " + messages());
    }
    return std::strtol(line.data(), nullptr, 10);
}

long Child::ask(const std::string &command) const {
    checked(dprintf(socket_, "%s\n", command.c_str()), "give a command");
    return answer();
}

Cost Child::finish() {
    shutdown(socket_, SHUT_WR);
    siginfo_t end{};
    checked(waitid(P_PID, pid_, &end, WEXITED | WNOWAIT), "wait");
    const double written = number_after(content_of(fmt::format("/proc/{}/io", pid_)), "wchar:");
    int status = 0;
    rusage used{};
    if (wait4(pid_, &status, 0, &used) < 0 || status != 0) {
        throw std::runtime_error("a tool failed: " + messages());
    }
    return {.cpu_ms = milliseconds(used.ru_utime) + milliseconds(used.ru_stime),
            .peak_mib = static_cast<double>(used.ru_maxrss) / 1024,
            .temporary_mib = written / mib};
}

std::string Child::messages() const {
    return content_of(fmt::format("/proc/self/fd/{}", messages_));
}

Cost run_perfattach(const Work &work, const std::string &source) {
    const ScratchFile report;
    Words command{PERFATTACH_COMMAND, "profile", "--source", source, "-f", "pprof"};
    if (!work.unwinds) {
        command.emplace_back("--frame-pointers");
    }
    command.insert(command.end(),
                   {"-F", std::to_string(work.hz), "-o", report.path, "--", work.program});
    BpfClock clock;
    Child tool(command);
    Cost cost = supervise(tool, work, &clock);
    cost.temporary_mib -= report.mebibytes();
    cost.samples = number_after(tool.messages(), "perfattach: ");
    cost.lost = number_after(tool.messages(), ": lost ");
    return cost;
}

Cost run_beside(const Words &tool, const std::function<void()> &work,
                std::chrono::milliseconds wait) {
    BpfClock clock;
    Child child(tool);
    std::this_thread::sleep_for(wait);
    clock.hold_programs_of(child.pid());
    work();
    kill(child.pid(), SIGINT);
    Cost cost = child.finish();
    cost.bpf_ms = clock.milliseconds();
    cost.cpu_ms += cost.bpf_ms;
    return cost;
}

// perf is spared what we do not do either: copying binaries to a cache, and finding inlined frames.
Cost run_perf(const Work &work) {
    const ScratchFile data;
    Child record({"perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F",
                  std::to_string(work.hz), work.unwinds ? "--call-graph=dwarf" : "-g", "-o",
                  data.path, "--", work.program});
    Cost cost = supervise(record, work, nullptr);
    const Cost script =
        Child({"sh", "-c", "exec perf script --no-inline -i \"$0\" >/dev/null", data.path})
            .finish();
    cost.cpu_ms += script.cpu_ms;
    cost.peak_mib = std::max(cost.peak_mib, script.peak_mib);
    cost.temporary_mib = data.mebibytes();
    cost.samples = number_after(record.messages(), data.path + " (");

    Child stats({"sh", "-c", "exec perf report --stats -i \"$0\" >&2", data.path});
    stats.finish();
    cost.lost = number_after(stats.messages().substr(stats.messages().rfind("stats:")),
                             "LOST_SAMPLES events:");
    return cost;
}

} // namespace bench
