// SPDX-License-Identifier: MIT
// What a wall-clock profile costs the programs inside and outside its filter. It needs root.
#include "compare.hpp"
#include "profiled_run.hpp"

#include <perfattach/perfattach.h>

#include <fmt/format.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;
using Profiler = std::unique_ptr<perfattach_profiler, decltype(&perfattach_profiler_close)>;

// What to profile during a turn, and how.
struct Setting {
    perfattach_source source = PERFATTACH_SOURCE_BPF;
    uint32_t flags = PERFATTACH_PROFILER_OPT_WALL;
    uint64_t states = 0;
    bool is_stopped = false;
};

// The same work before the timed turn, so that a start's one-time costs are not in it.
double after_warming_up(const Turn &work) {
    work();
    return work();
}

// The ring's events cost something even while they are stopped, so each turn opens its own.
Turn profiled(pid_t pid, Setting setting, const Turn &work) {
    return [=] {
        const perfattach_profiler_opts opts{.size = sizeof opts,
                                            .flags = setting.flags,
                                            .scope = PERFATTACH_PROFILER_SCOPE_PROCESS,
                                            .pid = pid,
                                            .source = setting.source,
                                            .states = setting.states};
        perfattach_profiler *opened = nullptr;
        perfattach_error error{};
        const bool is_open = perfattach_profiler_open(&opts, &opened, &error) == 0;
        const Profiler profiler(opened, perfattach_profiler_close);
        if (!is_open || perfattach_profiler_start(opened, &error) < 0 ||
            (setting.is_stopped && perfattach_profiler_stop(opened, &error) < 0)) {
            throw std::runtime_error(error.message);
        }
        return after_warming_up(work);
    };
}

// Returns the nanoseconds of one switch between two threads on one CPU.
double ping_pong() {
    constexpr int round_trips = 6000;
    std::array<int, 4> pipes{};
    if (pipe(pipes.data()) != 0 || pipe(&pipes[2]) != 0) {
        throw std::runtime_error("cannot make a pipe");
    }
    const auto play = [](int from, int to, bool serves) {
        cpu_set_t cpus{};
        CPU_SET(0, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        char ball = 0;
        bool is_on = !serves || write(to, &ball, 1) == 1;
        for (int i = 0; is_on && i < round_trips; i++) {
            is_on = read(from, &ball, 1) == 1 && write(to, &ball, 1) == 1;
        }
    };
    const double start = now_ns();
    std::thread server(play, pipes[0], pipes[3], true);
    std::thread(play, pipes[2], pipes[1], false).join();
    server.join();
    const double elapsed = now_ns() - start;
    for (const int fd : pipes) {
        close(fd);
    }
    return elapsed / (2 * round_trips);
}

// A child that is ended by a signal.
class Service {
public:
    explicit Service(const Words &command) : child_(command) {}
    Service(const Service &) = delete;
    ~Service() { kill(pid(), SIGKILL); }

    pid_t pid() const { return child_.pid(); }

private:
    Child child_;
};

void add_ping_pong(const std::string &name, bool is_inside, Setting setting, double target) {
    add_contest(name, 41, [=] {
        const auto sleeper = std::make_shared<Service>(Words{"sleep", "1000"});
        Contest contest{profiled(is_inside ? getpid() : sleeper->pid(), setting, ping_pong)};
        contest.add_peer("no profiler", target, [sleeper] { return after_warming_up(ping_pong); });
        return contest;
    });
}

Contest redis_contest(perfattach_source source) {
    constexpr int requests = 30'000;
    const std::string socket = fmt::format("/tmp/perfattach-bench-{}.sock", getpid());
    const std::shared_ptr<Service> server(
        new Service({"redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                     "--logfile", "/dev/null"}),
        [socket](Service *ended) {
            delete ended;
            unlink(socket.c_str());
        });
    for (int tries = 0; access(socket.c_str(), F_OK) != 0 && tries < 500; tries++) {
        std::this_thread::sleep_for(10ms);
    }
    const Turn work = [server, socket] {
        const double start = now_ns();
        Child({"redis-benchmark", "-s", socket, "-t", "set", "-q", "-n", std::to_string(requests)})
            .finish();
        return (now_ns() - start) / requests;
    };
    Contest contest{profiled(server->pid(), {source}, work)};
    contest.add_peer("no profiler", 1.02, [work] { return after_warming_up(work); });
    contest.add_peer("offcputime", 1, [server, work] {
        const Service peer({"offcputime", "-p", std::to_string(server->pid())});
        std::this_thread::sleep_for(300ms); // for its programs to load
        if (waitpid(peer.pid(), nullptr, WNOHANG) != 0) {
            throw std::runtime_error("offcputime has ended");
        }
        return after_warming_up(work);
    });
    return contest;
}

} // namespace

void add_contests() {
    constexpr perfattach_source ring = PERFATTACH_SOURCE_RING;
    add_ping_pong("switch outside, bpf", false, {}, 1.08);
    add_ping_pong("switch inside, bpf", true, {}, 1.2);
    add_ping_pong("switch once stopped, bpf", true, {.is_stopped = true}, 0);
    add_ping_pong("switch inside, ring", true, {ring}, 1.2);
    add_ping_pong(
        "the same, only waits", true,
        {.source = ring, .states = PERFATTACH_THREAD_RUNNABLE | PERFATTACH_THREAD_BLOCKED}, 1.2);
    add_ping_pong("the same, a CPU profile", true, {.source = ring, .flags = 0}, 0);
    add_contest("redis, bpf", 41, [] { return redis_contest(PERFATTACH_SOURCE_BPF); });
    add_contest("redis, ring", 15, [] { return redis_contest(ring); });
}

} // namespace bench
