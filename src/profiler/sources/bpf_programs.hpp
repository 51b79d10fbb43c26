// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/revocable_fd.hpp"
#include "profiler/procfs_view.hpp"

#include "profiler.h"

#include <memory>
#include <set>
#include <span>

struct profiler_programs;

namespace perfattach {

// The programs and maps of bpf/profiler.bpf.c, loaded, with their filter set.
class BpfPrograms {
public:
    struct Sizes {
        uint32_t cpus; // one more than the highest possible CPU
        uint32_t stack_bytes;
        uint32_t ring_bytes;

        uint32_t threads; // that a wall-clock profile can follow; 0 for any other

        size_t scratch_bytes() const;
        uint32_t scratch_slots() const { return threads != 0 ? 2 * cpus : cpus; }
    };

    // The programs and maps of a wall-clock profile. One of the first two is -1.
    struct WallFds {
        int switch_tracepoint;
        int switch_kprobe;
        int born;
        int exec;
        int exit;
        int visit;
        int threads;
        int exits;
        int visited;
    };

    BpfPrograms(const Kernel &kernel, const ProfilerOptions &options, const ProcfsView &view,
                Sizes sizes);

    // The program for the sampling events.
    int sampler_fd() const;
    // Whether that lacks the code for Go and CPython, and a program that has it.
    bool is_native_only() const;
    Fd load_full_sampler() const;
    int ring_fd() const;
    WallFds wall_fds() const;
    profiler_state &state() const;
    // The mapping may outlive this object. It is null if the programs read no hints.
    std::shared_ptr<profiler_hints> map_hints() const;

    void set_namespaces(std::span<const uint64_t> ids);

private:
    void configure(const ProfilerOptions &options, const ProcfsView &view, Sizes sizes);
    void configure_wall(const ProfilerOptions &options, Sizes sizes);
    // Returns the directory of a cgroup2 cgroup, which goes into a map after the load. Returns an
    // empty Fd for version 1.
    Fd choose_cgroup_filter(const ProfilerOptions &options);
    void use_callers_map(int fd);
    void follow_task(const ProfilerOptions &options, const ProcfsView &view);

    const Kernel &kernel_;
    std::unique_ptr<profiler_programs, void (*)(profiler_programs *)> object_;
    std::optional<RevocableFd> fork_hook_;
    std::set<uint64_t> namespaces_;
};

} // namespace perfattach
