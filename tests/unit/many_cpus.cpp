// SPDX-License-Identifier: MIT
// What the ring source needs and copies on a machine with 192 CPUs.
#include "profiler/sources/ring_event.hpp"
#include "profiler/sources/source.hpp"
#include "unit/scripted_machine.hpp"

#include <sys/resource.h>

using namespace unit;

namespace {

struct LargeMachine : Machine {
    LargeMachine() : Machine("0-191") {
        add_threads(200);
        write("proc/sys/kernel/perf_event_max_sample_rate", "100000\n");
    }

    ProfilerOptions options(uint32_t flags = 0) const {
        return ProfilerOptions::from(*this,
                                     {.flags = flags, .scope = PERFATTACH_PROFILER_SCOPE_PROCESS});
    }

    // With the usual soft limit.
    void open_source(uint32_t flags) const {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        const std::shared_ptr<void> restore(nullptr,
                                            [limit](void *) { setrlimit(RLIMIT_NOFILE, &limit); });
        limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 1024);
        setrlimit(RLIMIT_NOFILE, &limit);
        open_ring_source({*this, options(flags), {.kernel = *this, .pid = getpid()}, Waker()});
    }
};

} // namespace

TEST(a_profiler_of_200_threads_on_192_cpus_says_its_need_and_opens_nothing) {
    const LargeMachine machine;
    // For each thread and CPU: the samples, the mappings, and in a wall-clock profile the switches.
    assert_refused(machine.open_source(0), FD_LIMIT,
                   "needs 76808 descriptors for 200 threads on 192 CPUs");
    assert_refused(machine.open_source(PERFATTACH_PROFILER_OPT_WALL), FD_LIMIT, "needs 115808 ");
    assert_int_equal(machine.calls.opens, 0);
}

TEST(on_192_cpus_the_default_budget_has_rings_for_the_longest_copy) {
    const LargeMachine machine;
    const ProfilerOptions options = machine.options();
    const size_t ring = options.memory_for_samples() / 192;
    assert_int_equal(ring, 512 << 10);
    RingEvent event(options);
    event.fit_periods_to(ring);
    assert_int_equal(event.copy_size(ring, 0), 65528);
    assert_int_equal(event.copy_size(ring, 1), 65528);
    // Short tasks are sampled as often as leaves the ring room for 16 ms.
    assert_in_range(event.period_of(1), 1'900'000, 2'000'000);
}
