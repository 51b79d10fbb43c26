// SPDX-License-Identifier: MIT
// Profiles of Python and Java: how whole their stacks are, and what they cost beside py-spy's and
// async-profiler's. Arguments pick parts by name. It needs root.
#include "compare.hpp"
#include "profiled_run.hpp"

#include <perfattach/perfattach.h>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <thread>

namespace bench {
namespace {

std::string from_environment(const char *name, std::string_view rest) {
    const char *folder = std::getenv(name);
    if (!folder) {
        throw std::runtime_error("run it by ./dev bench runtimes");
    }
    return fmt::format("{}/{}", folder, rest);
}

Words shop() {
    return {from_environment("BENCH_PEERS", "env/bin/python"), "-B", SHOP};
}

struct ScratchFolder {
    ScratchFolder() { std::filesystem::create_directory(path); }
    ScratchFolder(const ScratchFolder &) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    std::string path =
        std::filesystem::temp_directory_path() / fmt::format("perfattach-runtimes-{}", getpid());
};

// Counts the samples of the threads whose name starts with `comm`.
void print_whole_stacks(const std::string &file, std::string_view comm) {
    perfattach_profile *opened = nullptr;
    perfattach_error error{};
    const int fd = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    const int result = perfattach_profile_read(fd, file.c_str(), &opened, &error);
    close(fd);
    if (result < 0) {
        throw std::runtime_error(error.message);
    }
    const std::unique_ptr<perfattach_profile, void (*)(perfattach_profile *)> profile(
        opened, perfattach_profile_close);
    perfattach_profile_info info{};
    perfattach_profile_get_info(opened, &info, sizeof info, nullptr);
    std::vector<perfattach_stack> stacks(info.stacks);
    perfattach_profile_get_stacks(opened, stacks.data(), stacks.size(), sizeof stacks[0], nullptr);
    std::array<double, 3> samples{};
    for (uint32_t i = 0; i < stacks.size(); i++) {
        if (!std::string_view(stacks[i].comm).starts_with(comm) || stacks[i].user_frames == 0) {
            continue;
        }
        std::vector<perfattach_frame> frames(stacks[i].kernel_frames + stacks[i].user_frames);
        perfattach_profile_get_frames(opened, i, frames.data(), frames.size(), sizeof frames[0],
                                      nullptr);
        const bool is_whole =
            stacks[i].end == PERFATTACH_STACK_COMPLETE &&
            std::ranges::any_of(frames, [](const auto &frame) { return *frame.runtime != 0; }) &&
            std::ranges::all_of(frames, [](const auto &frame) {
                return *frame.function || (*frame.file && !*frame.runtime);
            });
        const bool is_named =
            std::ranges::all_of(frames, [](const auto &frame) { return *frame.function != 0; });
        const auto count = static_cast<double>(stacks[i].count);
        samples = {samples[0] + count, samples[1] + (is_whole ? count : 0),
                   samples[2] + (is_whole && is_named ? count : 0)};
    }
    fmt::print("{:.0f} samples; {:.2f}% whole, with the runtime's frames named; {:.2f}% with the "
               "native ones named too\n",
               samples[0], 100 * samples[1] / samples[0], 100 * samples[2] / samples[0]);
}

Words perfattach_on(pid_t pid, int hz, const std::string &file) {
    return {PERFATTACH_COMMAND,
            "profile",
            "-p",
            std::to_string(pid),
            "-F",
            std::to_string(hz),
            "-f",
            "json",
            "-o",
            file};
}

Words py_spy_on(pid_t pid, const std::string &file, bool with_native) {
    Words words{from_environment("BENCH_PEERS", "env/bin/py-spy"),
                "record",
                "-p",
                std::to_string(pid),
                "-r",
                "99",
                "-f",
                "raw",
                "-o",
                file};
    words.resize(words.size() + (with_native ? 1 : 0), "--native");
    return words;
}

void measure_stacks() {
    const ScratchFolder folder;
    const std::string file = folder.path + "/profile";
    {
        const Child site(shop());
        site.answer();
        run_beside(perfattach_on(site.pid(), 999, file), [&] { site.ask("3000"); });
        fmt::print("  Django      ");
        print_whole_stacks(file, "python");
    }
    Child({"sh", "-ec", R"(cd "$0"; unzip -q "$1" 'java.xml/*'; find . -name '*.java' >files)",
           folder.path, from_environment("BENCH_JDK", "lib/src.zip")})
        .finish();
    for (const char *source : {"bpf", "ring"}) {
        Child({"env",
               "-C",
               folder.path,
               PERFATTACH_COMMAND,
               "profile",
               "--source",
               source,
               "-F",
               "499",
               "-f",
               "json",
               "-o",
               file,
               "--",
               from_environment("BENCH_JDK", "bin/javac"),
               "-nowarn",
               "--patch-module",
               "java.xml=java.xml",
               "-d",
               "classes",
               "@files"})
            .finish();
        fmt::print("  javac, {:<4} ", source);
        print_whole_stacks(file, "javac");
    }
}

// Runs the work that it is given while something profiles it.
using Surround = std::function<void(const std::function<void()> &)>;

// The machine's speed drifts by more than we are looking for, so short turns alternate. The second
// contender is no profiler either, and shows the noise.
void print_slowdowns(const std::function<void()> &work,
                     std::vector<std::pair<std::string, Surround>> contenders) {
    constexpr size_t rounds = 41;
    // A turn is slower after a pause, such as the one in which a tool attaches.
    const Surround alone = [](const auto &timed) {
        std::this_thread::sleep_for(time_to_attach);
        timed();
    };
    contenders.insert(contenders.begin(), {{"", alone}, {"no profiler", alone}});
    std::vector<std::vector<double>> percents(contenders.size());
    for (size_t round = 0; round < rounds; round++) {
        std::vector<double> times(contenders.size());
        for (size_t turn = 0; turn < contenders.size(); turn++) {
            const size_t index = (round + turn) % contenders.size();
            contenders[index].second([&] {
                work();
                const double start = now_ns();
                work();
                times[index] = now_ns() - start;
            });
        }
        for (size_t i = 0; i < times.size(); i++) {
            percents[i].push_back(100 * ((times[i] / times[0]) - 1));
        }
    }
    for (size_t i = 1; i < contenders.size(); i++) {
        fmt::print("  {:<16} {:5.2f}% slower (quartiles {:.2f} and {:.2f})\n", contenders[i].first,
                   quantile(percents[i], 0.5), quantile(percents[i], 0.25),
                   quantile(percents[i], 0.75));
    }
}

Surround with_tool(const Words &tool) {
    return [tool](const auto &timed) { run_beside(tool, timed); };
}

void measure_python_slowdown() {
    const ScratchFolder folder;
    const std::string file = folder.path + "/profile";
    const Child site(shop());
    site.answer();
    print_slowdowns([&] { site.ask("50"); },
                    {{"perfattach", with_tool(perfattach_on(site.pid(), 99, file))},
                     {"py-spy", with_tool(py_spy_on(site.pid(), file, false))},
                     {"py-spy --native", with_tool(py_spy_on(site.pid(), file, true))}});
}

void measure_java_slowdown() {
    const ScratchFolder folder;
    const std::string file = folder.path + "/profile";
    const Child java({from_environment("BENCH_JDK", "bin/java"), "-XX:+EnableDynamicAgentLoading",
                      "-cp", JAVA_CLASSES, "Worker"});
    java.answer();
    const auto tell_agent = [&](const std::string &command) {
        Child({from_environment("BENCH_JDK", "bin/jcmd"), std::to_string(java.pid()),
               "JVMTI.agent_load", from_environment("BENCH_PEERS", "libasyncProfiler.so"),
               fmt::format("\"{},collapsed,file={}\"", command, file)})
            .finish();
    };
    const Surround with_agent = [&](const auto &timed) {
        std::filesystem::remove(file);
        tell_agent("start,event=cpu,interval=10101us");
        timed();
        tell_agent("stop");
        if (std::filesystem::file_size(file) == 0) {
            throw std::runtime_error("async-profiler has taken no samples");
        }
    };
    print_slowdowns([&] { java.ask("compute 150000000 100"); },
                    {{"perfattach", with_tool(perfattach_on(java.pid(), 99, file))},
                     {"async-profiler", with_agent}});
}

void measure_cpu() {
    constexpr int rounds = 3;
    const ScratchFolder folder;
    const std::string file = folder.path + "/profile";
    const Child site(shop());
    site.answer();
    const auto ten_seconds = [&] {
        for (const double start = now_ns(); now_ns() - start < 1e10;) {
            site.ask("10");
        }
    };
    for (int round = 0; round < rounds; round++) {
        const Cost ours = run_beside(perfattach_on(site.pid(), 99, file), ten_seconds);
        const Cost peers = run_beside(py_spy_on(site.pid(), file, true), ten_seconds);
        fmt::print("  {:.0f} ms ({:.0f} in BPF), and py-spy --native {:.0f} ms: {:.3f}\n",
                   ours.cpu_ms, ours.bpf_ms, peers.cpu_ms, ours.cpu_ms / peers.cpu_ms);
    }
}

} // namespace
} // namespace bench

int main(int argc, char **argv) try {
    const std::array<std::pair<std::string_view, void (*)()>, 4> parts{{
        {"stacks", bench::measure_stacks},
        {"python-slowdown", bench::measure_python_slowdown},
        {"java-slowdown", bench::measure_java_slowdown},
        {"cpu", bench::measure_cpu},
    }};
    bool ran = false;
    for (const auto &[name, run] : parts) {
        if (argc == 1 || std::find(argv + 1, argv + argc, name) != argv + argc) {
            fmt::print("{}\n", name);
            run();
            ran = true;
        }
    }
    if (!ran) {
        throw std::runtime_error("the parts are stacks, python-slowdown, java-slowdown and cpu");
    }
    return 0;
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
