// SPDX-License-Identifier: MIT
// Running a worker of fixtures/profile under a profiling tool, and taking the tool's own cost.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace bench {

using Words = std::vector<std::string>;

struct Cost {
    double cpu_ms = 0; ///< With its BPF programs' time, and without the worker's.
    double bpf_ms = 0;
    double peak_mib = 0;
    double temporary_mib = 0; ///< What it wrote besides its report.
    double samples = 0;
    double lost = 0;
    double whole = 0; ///< Samples whose stack reaches the entry point, where that is counted.
};

/// A temporary file's name. The file is removed with it.
struct ScratchFile {
    explicit ScratchFile(const char *suffix = "");
    ScratchFile(const ScratchFile &) = delete;
    ~ScratchFile();

    double mebibytes() const;

    std::string path;
};

/// A program whose standard input and output are ours.
class Child {
public:
    explicit Child(const Words &command);
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child();

    pid_t pid() const { return pid_; }

    /// A worker prints a number when it is ready, and when it has carried out a command.
    long answer() const;
    long ask(const std::string &command) const;

    /// Ends its input and waits. The cost includes its children's, and all that they wrote.
    Cost finish();
    std::string messages() const;

private:
    pid_t pid_ = 0;
    int socket_ = -1;
    int messages_ = -1;
};

struct Work {
    std::string program;
    std::string command;
    int hz;
    bool unwinds;
};

/// `perfattach profile`, up to a pprof file.
Cost run_perfattach(const Work &work, const std::string &source);

inline constexpr std::chrono::milliseconds time_to_attach(300);

/// Starts a tool that attaches to a process, does the work, and interrupts the tool.
Cost run_beside(const Words &tool, const std::function<void()> &work,
                std::chrono::milliseconds wait = time_to_attach);

/// `perf record` and then `perf script`.
Cost run_perf(const Work &work);

} // namespace bench
