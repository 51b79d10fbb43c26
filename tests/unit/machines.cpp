// SPDX-License-Identifier: MIT
// Sets on hybrid, many-socket and very large machines.
#include "unit/scripted_machine.hpp"

#include "base/text.hpp"
#include "events/parser.hpp"
#include "kernel/fs/files.hpp"

#include <sys/resource.h>

#include <cstdlib>

using namespace unit;

namespace {

size_t allocations;
size_t allocated_bytes;

// CPUs 0 and 1 are big, 2 and 3 small.
struct Hybrid : Machine {
    Hybrid() : Machine("0-3") { make_hybrid("0-1", "2-3"); }

    void run_everywhere() {
        run(0, 1000);
        run(1, 200);
        run(2, 30);
        run(3, 4);
    }
};

// CPUs 0 to 3 are one socket and 4 to 7 another, each with two memory controllers.
struct Server : Machine {
    Server() : Machine("0-7") { add_memory_controllers(2, "0,4"); }
};

struct Cost {
    Machine::Calls calls;
    size_t allocations;
    size_t bytes;
};

template <typename Action>
Cost cost_of(Machine &machine, Action action) {
    machine.restock();
    machine.calls = {};
    allocations = allocated_bytes = 0;
    action();
    Cost cost{{}, allocations, allocated_bytes};
    machine.restock();
    cost.calls = machine.calls;
    return cost;
}

// Tenfold work may cost tenfold, and a little more for arrays that grow by doubling.
void assert_linear(const Cost &small, const Cost &tenfold) {
    assert_in_range(tenfold.allocations, 1, small.allocations * 11);
    assert_in_range(tenfold.bytes, 1, small.bytes * 13);
}

void allow_fds(rlim_t count) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, count);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) {
        print_message("this test needs a higher hard limit on descriptors\n");
        skip();
    }
}

// Opens, starts, counts and reads a group of two and a lone event, and gives the cost of the open.
Cost exercise(size_t cpus) {
    Machine machine(fmt::format("0-{}", cpus - 1));
    std::optional<ScriptedSet> set;
    const Cost open =
        cost_of(machine, [&] { set.emplace(machine, "{cycles,instructions},page-faults"); });
    assert_int_equal(open.calls.opens, 3 * cpus);
    assert_int_equal(open.calls.ioctls + open.calls.reads, 0);

    Set &direct = *set->operator->();
    const Cost start = cost_of(machine, [&] { direct.start(); });
    assert_int_equal(start.calls.ioctls, 2 * cpus);
    assert_int_equal(start.calls.reads, 2 * cpus);
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        machine.run(static_cast<int>(cpu), 10);
    }

    // A read that also looks for hotplug, as one does twice a second, asks each CPU twice more.
    Counts rows(3 * cpus);
    OutArray out(rows.data(), rows.size(), sizeof(perf_set_count));
    const Cost read = cost_of(
        machine, [&] { direct.read<Rows::per_cpu, since_reset>(PERF_SET_ALL_GROUPS, out); });
    assert_true(read.calls.reads == 2 * cpus || read.calls.reads == 4 * cpus);
    assert_int_equal(read.calls.opens + read.calls.ioctls + read.allocations, 0);
    assert_int_equal(out.size(), 3 * cpus);
    assert_rows(set->totals(), fmt::format("{0} exact, {0} exact, {0} exact", 10 * cpus));
    return open;
}

} // namespace

void *operator new(size_t size) {
    allocations++;
    allocated_bytes += size;
    return operator new(size, std::align_val_t{alignof(max_align_t)});
}

void *operator new(size_t size, const std::nothrow_t & /*tag*/) noexcept {
    return operator new(size);
}

void operator delete(void *block) noexcept {
    operator delete(block, std::align_val_t{alignof(max_align_t)});
}

void operator delete(void *block, size_t /*size*/) noexcept {
    operator delete(block);
}

TEST(a_hybrid_system_counts_on_each_cpu_with_its_own_pmu) {
    Hybrid machine;
    ScriptedSet set(machine, "{instructions,page-faults},LLC-load-misses,r1c2");
    assert_text(machine.cpus_of(big_type), "0,0,0,1,1,1");
    assert_text(machine.cpus_of(small_type), "2,2,2,3,3,3");
    for (const KernelEvent *event : machine.open_events()) {
        const uint64_t type = event->place.cpu < 2 ? big_type : small_type;
        const std::map<uint32_t, uint64_t> configs = {
            {PERF_TYPE_HARDWARE, type << 32 | PERF_COUNT_HW_INSTRUCTIONS},
            {PERF_TYPE_HW_CACHE, type << 32 | 0x10002},
            {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
            {type, 0x1c2}};
        assert_int_equal(event->attr.config, configs.at(event->attr.type));
    }
    set->start();
    machine.run_everywhere();
    assert_rows(set.totals(), "1234 exact, 1234 exact, 1234 exact, 1234 exact");
}

TEST(a_task_that_roams_a_hybrid_machine_is_counted_exactly) {
    Hybrid machine;
    ScriptedSet set(machine, "{cycles,page-faults}", own_thread);
    assert_text(machine.cpus_of(big_type), "-1");
    assert_text(machine.cpus_of(small_type), "-1");
    set->start();
    machine.run(3, 7);
    assert_rows(set.delta(), "7 exact, 7 exact");
    machine.run_everywhere();
    assert_rows(set.delta(), "1234 exact, 1234 exact");
    assert_int_equal(set.totals()[0].enabled_ns, 5 * second);
}

TEST(a_roaming_task_is_scaled_only_for_multiplexing) {
    Hybrid machine;
    machine.share = [](const KernelEvent &leader) { return leader.pmu == big_type ? 50 : 100; };
    ScriptedSet set(machine, "cycles", own_thread);
    set->start();
    machine.run(0, 1000);
    machine.run(2, 1000);
    assert_rows(set.totals(), "2000 scaled");
    assert_int_equal(set.totals()[0].raw, 1500);
}

TEST(one_kind_of_core_is_not_scaled_by_time_on_the_other) {
    Hybrid machine;
    ScriptedSet set(machine, "cpu_core/cycles/,cpu_atom/event=0x3c/", own_thread);
    set->start();
    machine.run(2, 30);
    assert_rows(set.delta(), "not counted, 30 exact");
    assert_refused(throw *set->explain(0), IDLE, "CPUs");
    machine.run_everywhere();
    assert_rows(set.delta(), "1200 exact, 34 exact");
    machine.share = [](const KernelEvent &) { return 50; };
    machine.run_everywhere();
    assert_rows(set.delta(), "1200 scaled, 34 scaled");
}

TEST(a_task_is_counted_per_cpu_on_a_hybrid_machine) {
    Hybrid machine;
    ScriptedSet set(machine, "cycles", {.scope = PERF_SET_SCOPE_THREAD, .cpus = "1-2"});
    set->start();
    machine.run_everywhere();
    assert_rows(set.per_cpu(), "1: 200 exact, 2: 30 exact");
}

TEST(a_task_is_counted_while_all_small_cores_are_offline) {
    Machine machine("0-1");
    machine.make_hybrid("0-1", "");
    ScriptedSet set(machine, "cycles", own_thread);
    set->start();
    machine.run(1, 500);
    assert_rows(set.totals(), "500 exact");
}

TEST(an_event_that_one_kind_of_core_lacks_is_not_half_counted) {
    Hybrid machine;
    machine.on_open = [](const perf_event_attr &attr, Place) {
        return attr.config == (uint64_t{small_type} << 32 | PERF_COUNT_HW_BUS_CYCLES) ? ENOENT : 0;
    };
    ScriptedSet set(machine, "{cycles,bus-cycles}", {.flags = PERF_SET_BEST_EFFORT});
    set->start();
    machine.run_everywhere();
    assert_rows(set.totals(), "1234 exact, unsupported");
    assert_refused(throw *set->explain(1), UNSUPPORTED, "cpu_atom");
}

TEST(a_group_stays_on_the_cores_that_all_its_events_have) {
    Hybrid machine;
    assert_refused(ScriptedSet(machine, "{cpu_core/cycles/,cpu_atom/cycles/}"), UNSUPPORTED,
                   "a group of its own");
    assert_refused(ScriptedSet(machine, "cpu_atom/cycles/", {.cpus = "0"}), BAD_CPU, "CPUs 2-3");
    const ScriptedSet set(machine, "{cpu_core/cycles/,cpu_core/instructions/,page-faults}");
    assert_text(machine.cpus_of(PERF_TYPE_SOFTWARE), "0,1");
}

TEST(an_event_of_all_cores_is_not_narrowed_by_its_group) {
    Hybrid machine;
    for (const char *events : {"{cycles,cpu_core/event=1/}", "{cpu_core/event=1/,cycles}"}) {
        assert_refused(ScriptedSet(machine, events), UNSUPPORTED, "same PMUs");
    }
}

TEST(an_uncore_event_opens_once_per_cpumask_entry) {
    Machine machine("0-7");
    machine.add_memory_controllers(1, "0-3");
    const ScriptedSet set(machine, "uncore_imc_0/cas_count_read/");
    assert_text(machine.cpus_of(first_imc_type), "0,1,2,3");
    assert_int_equal(machine.open_events().size(), 4);
}

TEST(a_family_of_pmus_is_summed_and_has_its_scale_and_unit) {
    for (const char *name :
         {"uncore_imc/cas_count_read/", "imc/CAS_COUNT_READ/", "cas_count_read"}) {
        Server machine;
        ScriptedSet set(machine, name);
        assert_text(machine.cpus_of(first_imc_type), "0,4");
        assert_text(machine.cpus_of(first_imc_type + 1), "0,4");
        set->start();
        machine.run(0, 100);
        machine.run(4, 1);
        assert_rows(set.totals(), "202 exact");
        assert_rows(set.per_cpu(), "0: 200 exact, 4: 2 exact");

        perf_set_event event{};
        OutArray out(&event, 1, sizeof event);
        set->describe_events(out);
        assert_int_equal(event.config, 0x304);
        assert_true(event.scale == 64.0 / (1 << 20));
        assert_text(event.unit, "MiB");
    }
}

TEST(an_uncore_event_is_refused_where_it_cannot_count) {
    Server machine;
    const char *event = "uncore_imc/cas_count_read/";
    assert_refused(ScriptedSet(machine, event, own_thread), UNSUPPORTED, "use the system scope");
    assert_refused(ScriptedSet(machine, event, {.cpus = "1-3"}), BAD_CPU, "only on CPUs 0,4");
    assert_refused(ScriptedSet(machine, "cas_count_read:u"), UNSUPPORTED, "modifiers");
    assert_true(machine.open_events().empty());
}

TEST(an_event_is_not_counted_once_for_each_pmu_of_its_group) {
    Server machine;
    assert_refused(ScriptedSet(machine, "{page-faults,cas_count_read}"), UNSUPPORTED,
                   "'page-faults': it is not on the same PMUs");
}

TEST(a_cpumask_that_moves_is_not_counted_twice) {
    Server machine;
    ScriptedSet set(machine, "uncore_imc_0/cas_count_read/");
    set->start();
    machine.run(0, 100);
    machine.move_memory_controllers(0, 1, "1,4");
    machine.set_online("1-7");
    machine.run(1, 20);
    set->refresh();
    machine.set_online("0-7");
    set->refresh();
    assert_text(machine.cpus_of(first_imc_type), "1,4");
    machine.run(0, 5000);
    machine.run(1, 3);
    assert_int_equal(set.totals()[0].value, 123);
}

TEST(a_hole_in_the_online_cpus_is_left_out) {
    Machine machine("0,2-3");
    assert_refused(ScriptedSet(machine, "cycles", {.cpus = "0-1"}), BAD_CPU, "CPU 1 ");
    ScriptedSet set(machine, "cycles");
    assert_int_equal(machine.calls.opens, 3);
    set->start();
    machine.run(2, 5);
    assert_rows(set.per_cpu(), "0: 0 exact, 2: 5 exact, 3: 0 exact");
}

TEST(each_group_on_each_cpu_is_scaled_by_its_own_times) {
    Machine machine("0-1");
    machine.share = [](const KernelEvent &leader) {
        const bool is_cycles = leader.attr.config == PERF_COUNT_HW_CPU_CYCLES;
        return (is_cycles ? 40 : 10) * (leader.place.cpu + 1);
    };
    ScriptedSet set(machine, "{cycles,instructions},branches,page-faults");
    set->start();
    machine.run(0, 9000);
    machine.run(1, 100);
    const Counts rows = set.totals();
    assert_rows(rows, "9100 scaled, 9100 scaled, 9100 scaled, 9100 exact");
    assert_int_equal(rows[0].raw, 3600 + 80);
    assert_int_equal(rows[2].raw, 900 + 20);
}

TEST(five_hundred_and_twelve_cpus_open_and_read_in_linear_time) {
    allow_fds(2048);
    assert_linear(exercise(51), exercise(512));
}

TEST(planning_a_wide_group_allocates_in_proportion) {
    const auto cost = [](size_t width) {
        Hybrid machine;
        const std::string events = "{" + join(std::vector<std::string>(width, "cycles"), ",") + "}";
        return cost_of(machine, [&] { Set::dry_run(machine, parse_events(machine, events), {}); });
    };
    assert_linear(cost(100), cost(1000));
}

TEST(sysfs_is_walked_once_however_many_events_need_it) {
    const auto cost_of_more_events = [](uint32_t other_pmus) {
        Machine machine("0");
        machine.add_memory_controllers(other_pmus, "0");
        machine.write_pmu("cpu", "events/slots", "event=0,umask=4");
        const auto cost = [&](size_t count) {
            const std::vector<std::string> names(count, "slots");
            const std::vector<perf_event_attr> attrs(count, {.type = PERF_TYPE_RAW});
            const auto parse = [&] {
                parse_events(machine, join(names, ","));
                events_from_attrs(machine, attrs, {});
            };
            return cost_of(machine, parse).allocations;
        };
        return cost(20) - cost(1);
    };
    assert_int_equal(cost_of_more_events(30), cost_of_more_events(1));
}

TEST(the_dry_run_gives_the_descriptors_that_an_open_keeps) {
    Hybrid machine;
    machine.add_memory_controllers(3, "0,2");
    machine.add_threads(5);
    const auto scopes = std::to_array<perf_set_opts>({
        {},
        {.cpus = "0,3"},
        own_thread,
        {.flags = PERF_SET_PER_CPU, .scope = PERF_SET_SCOPE_THREAD},
        {.scope = PERF_SET_SCOPE_PROCESS},
        {.scope = PERF_SET_SCOPE_PROCESS, .cpus = "1-2"},
    });
    for (perf_set_opts opts : scopes) {
        opts.flags |= PERF_SET_BEST_EFFORT;
        for (const char *events : {"page-faults", "{cycles,instructions,cs},cpu_atom/cycles/",
                                   "cas_count_read,@software,absent/event=1/"}) {
            const size_t before = list_directory("/proc/self/fd").size();
            machine.calls = {};
            const size_t promised =
                Set::dry_run(machine, parse_events(machine, events), SetOptions::from(opts));
            assert_int_equal(machine.calls.opens, 0);
            const ScriptedSet set(machine, events, opts);
            assert_int_equal(list_directory("/proc/self/fd").size() - before, promised);
        }
    }
}

TEST(a_threads_own_read_gives_way_once_its_group_is_multiplexed) {
    Machine machine("0");
    ScriptedSet set(machine, "{cycles,instructions}", own_thread);
    set->start();
    machine.run(0, 1000);
    Counts rows(2);
    assert_int_equal(set->read_own(0, rows), 0);
    assert_rows(set.totals(), "1000 exact, 1000 exact");
    machine.run(0, 1000);
    assert_int_equal(set->read_own(0, rows), 2);
    assert_rows(rows, "2000 exact, 2000 exact");
    machine.share = [](const KernelEvent &) { return 50; };
    machine.run(0, 1000);
    assert_int_equal(set->read_own(0, rows), 0);
    assert_rows(set.totals(), "3000 scaled, 3000 scaled");
    assert_int_equal(set->read_own(0, rows), 0);
}
