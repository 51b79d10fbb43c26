// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/host/fork_guard.hpp"
#include "process/kernel_symbols.hpp"
#include "profile/labels.hpp"
#include "profiler/collector.hpp"
#include "profiler/span_clock.hpp"

namespace perfattach {

// A perfattach_profiler. Each public method is one call of the C API, and may come from any thread.
class Profiler {
public:
    Profiler(const Kernel &kernel, ProfilerOptions options);
    Profiler(const Profiler &) = delete;
    ~Profiler();

    bool can_be_destroyed() const { return fork_guard_.allows_destruction(); }

    void start();
    void stop();
    Profile take();
    perfattach_profiler_info info();

    void set_namespaces(std::span<const uint64_t> ids);
    void label_namespace(uint64_t id, const Labels::Label &label);
    void label_cgroup(std::string_view cgroup, const Labels::Label &label);

private:
    using Lock = ForkGuard::Lock;

    // How much of each cumulative total earlier profiles have reported.
    struct Reported {
        uint64_t lost = 0;
        uint64_t unsampled = 0;
        std::array<perf_set_count, PERFATTACH_PROFILER_MAX_EVENTS> times{};
    };

    std::unique_ptr<SampleSource> open_source(const Kernel &kernel);
    size_t buffer_memory();
    void run();
    // Returns the events' enabled and running times during the profile.
    std::vector<perf_set_count> add_losses(Profile &profile);
    void describe_source(Profile &profile);
    bool drops_kernel_mode();
    void start_events();
    uint64_t start_source();
    void finish_stop();
    void collect_up_to_now();

    ForkGuard fork_guard_{"profiler"};
    const ProfilerOptions options_;
    const ProcfsView view_;
    const std::string title_;
    Waker waker_;
    std::optional<Error> why_not_bpf_;

    // The collector's lock. It is never held while frames are named.
    std::mutex collecting_;
    std::unique_ptr<SampleSource> source_;
    SampleResolver::Owner resolver_;
    Collector collector_;
    Reported reported_;
    SpanClock clock_;
    bool is_closing_ = false;

    // Locked before `collecting_`.
    std::mutex naming_;
    KernelSymbols kernel_symbols_;
    Labels labels_;

    std::optional<Thread> thread_;
};

} // namespace perfattach
