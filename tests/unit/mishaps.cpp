// SPDX-License-Identifier: MIT
// Sets on machines that lose CPUs, run out of counters or lose sight of tasks.
#include "unit/scripted_machine.hpp"

using namespace unit;

namespace {

// Takes CPU 1 of three offline just as an event is to open on it.
void lose_cpu_1_during_open(Machine &machine) {
    machine.on_open = [&machine, lost = false](const perf_event_attr &, Place place) mutable {
        if (place.cpu == 1 && !std::exchange(lost, true)) {
            machine.set_online("0,2");
        }
        return 0;
    };
}

// The flags of a target that had these real and effective uids at the open, and as a zombie.
uint32_t flags_after_exit(std::string_view uids_before, std::string_view uids_after) {
    const Machine machine("0");
    const SetOptions options{.scope = PERF_SET_SCOPE_PROCESS, .pid = getpid() + 1};
    const auto set_uids = [&](std::string_view uids) {
        machine.write(fmt::format("proc/{}/status", options.pid),
                      fmt::format("Uid:\t{}\nGid:\t5\t5\nThreads:\t1\n", uids));
    };
    set_uids(uids_before);
    Target target(machine, options);
    target.watch(nullptr);
    set_uids(uids_after);
    target.poll(true);
    return target.flags();
}

} // namespace

TEST(a_cpu_that_leaves_during_the_open_is_counted_when_it_returns) {
    Machine machine("0-2");
    lose_cpu_1_during_open(machine);
    ScriptedSet set(machine, "{cycles,instructions}");
    assert_text(machine.cpus_of(big_type), "0,0,2,2");
    set->start();
    machine.run(0, 100);
    assert_rows(set.totals(), "100 exact, 100 exact");

    machine.set_online("0-2");
    assert_int_equal(set->refresh(), 1);
    machine.run(1, 20);
    assert_rows(set.delta(), "120 exact partial, 120 exact partial");
    machine.run(1, 3);
    assert_rows(set.delta(), "3 exact, 3 exact");
}

TEST(a_cpu_that_leaves_keeps_the_counts_of_every_member) {
    Machine machine("0-1");
    ScriptedSet set(machine, "{cycles,instructions}");
    set->start();
    machine.run(1, 50);
    machine.set_online("0");
    assert_rows(set.totals(), "50 exact partial, 50 exact partial");
    assert_text(machine.cpus_of(big_type), "0,0");
}

TEST(a_cpu_that_left_and_returned_between_two_looks_is_reopened) {
    Machine machine("0-1");
    ScriptedSet set(machine, "cycles,page-faults");
    set->start();
    machine.run(1, 50);
    machine.set_online("0");
    machine.set_online("0-1");
    assert_int_equal(set->refresh(), 1);
    machine.run(1, 7);
    assert_rows(set.totals(), "57 exact partial, 57 exact partial");
    assert_refused(throw *set->explain(0), GAP, "a CPU came or went");
    set->reset();
    assert_rows(set.totals(), "0 exact, 0 exact");
}

TEST(a_cpu_that_left_and_returned_while_the_set_was_stopped_leaves_no_gap) {
    for (const char *event : {"cycles", "page-faults"}) {
        Machine machine("0-1");
        ScriptedSet set(machine, event);
        set->start();
        machine.run(1, 50);
        set->stop();
        machine.set_online("0");
        machine.set_online("0-1");
        set->start();
        machine.run(1, 7);
        assert_rows(set.totals(), "57 exact");
    }
}

TEST(a_young_event_does_not_vouch_for_a_dead_one) {
    Machine machine("0-1");
    int refusals = 2; // the first group, and the question whether the CPU takes any event
    machine.on_open = [&](const perf_event_attr &, Place place) {
        return place.cpu == 1 && refusals-- > 0 ? ENODEV : 0;
    };
    ScriptedSet set(machine, "cycles,page-faults");
    machine.set_online("0");
    machine.set_online("0-1");
    set->refresh();
    set->start();
    machine.run(1, 7);
    assert_rows(set.totals(), "7 exact, 7 exact");
}

TEST(a_named_cpu_that_left_before_the_start_makes_counts_partial) {
    Machine machine("0-1");
    ScriptedSet set(machine, "cycles", {.cpus = "0-1"});
    machine.set_online("0");
    set->start();
    machine.run(0, 9);
    assert_rows(set.delta(), "9 exact partial");
    assert_rows(set.delta(), "0 exact partial");
    assert_rows(set.totals(), "9 exact partial");
}

TEST(a_cpu_that_cannot_be_opened_makes_counts_partial_until_it_can) {
    Machine machine("0");
    ScriptedSet set(machine, "cycles");
    machine.set_online("0-1");
    machine.on_open = [](const perf_event_attr &, Place) { return EMFILE; };
    set->start();
    assert_rows(set.delta(), "0 exact partial");
    assert_refused(throw *set->explain(0), FD_LIMIT, "on CPU 1");
    machine.on_open = nullptr;
    assert_int_equal(set->refresh(), 1);
    set->reset();
    machine.run(1, 4);
    assert_rows(set.totals(), "4 exact");
}

TEST(counts_are_partial_when_the_online_cpus_cannot_be_told) {
    Machine machine("0-1");
    ScriptedSet set(machine, "cycles");
    set->start();
    unlink(machine.sys("devices/system/cpu/online").c_str());
    assert_refused(set->refresh(), NOT_MOUNTED, "online");
    assert_rows(set.totals(), "0 exact partial");
}

TEST(a_task_gets_events_on_a_cpu_that_arrives) {
    Machine machine("0");
    ScriptedSet set(machine, "cycles", {.flags = PERF_SET_PER_CPU, .scope = PERF_SET_SCOPE_THREAD});
    set->start();
    machine.run(0, 10);
    machine.set_online("0-1");
    assert_int_equal(set->refresh(), 1);
    machine.run(0, 1);
    machine.run(1, 5);
    assert_rows(set.per_cpu(), "0: 11 exact partial, 1: 5 exact partial");
}

TEST(a_group_that_is_too_large_is_told_how_many_fit) {
    Machine machine("0-1");
    const char *events = "{cycles,r1,r2,r3,r4,r5,page-faults}";
    assert_refused(ScriptedSet(machine, events), GROUP_TOO_LARGE, "first 4 of its 7 events");
    assert_true(machine.open_events().empty());

    ScriptedSet set(machine, events, {.flags = PERF_SET_BEST_EFFORT});
    set->start();
    machine.run(1, 6);
    assert_rows(set.totals(),
                "6 exact, 6 exact, 6 exact, 6 exact, unsupported, unsupported, 6 exact");
    assert_refused(throw *set->explain(5), GROUP_TOO_LARGE, "first 4 of its 7 events");
}

TEST(a_starved_group_is_not_counted_and_the_watchdog_is_named) {
    Machine machine("0-1");
    machine.write("proc/sys/kernel/nmi_watchdog", "1\n");
    machine.share = [](const KernelEvent &leader) { return leader.members.size() > 1 ? 0 : 100; };
    ScriptedSet set(machine, "{cycles,instructions},branches");
    set->start();
    machine.run(0, 8);
    assert_rows(set.totals(), "not counted starved, not counted starved, 8 exact");
    assert_refused(throw *set->explain(1), BUSY, "kernel.nmi_watchdog=0");
    assert_false(set->explain(2).has_value());
}

TEST(a_group_that_is_starved_on_one_cpu_is_partial) {
    Machine machine("0-1");
    machine.share = [](const KernelEvent &leader) { return leader.place.cpu == 0 ? 100 : 0; };
    ScriptedSet set(machine, "cycles");
    set->start();
    machine.run(0, 8);
    machine.run(1, 8);
    assert_rows(set.per_cpu(), "0: 8 exact, 1: not counted starved");
    assert_rows(set.totals(), "8 scaled partial starved");
}

TEST(an_evicted_group_keeps_what_it_had_and_is_marked) {
    Machine machine("0");
    ScriptedSet set(machine, "{cycles,instructions}:D");
    set->start();
    machine.run(0, 8);
    assert_rows(set.delta(), "8 exact, 8 exact");
    machine.evict_pinned_groups();
    machine.run(0, 100);
    assert_rows(set.delta(), "not counted starved, not counted starved");
    assert_rows(set.totals(), "8 exact partial starved, 8 exact partial starved");
}

TEST(an_eviction_is_not_forgotten_when_a_start_ends_it) {
    Machine machine("0");
    ScriptedSet set(machine, "cycles:D", {.scope = PERF_SET_SCOPE_THREAD});
    set->start();
    machine.evict_pinned_groups();
    machine.run(0, 100);
    set->stop();
    set->start();
    machine.run(0, 8);
    assert_rows(set.totals(), "8 exact partial starved");
}

TEST(the_ids_of_a_zombie_tell_whether_its_count_was_cut_off) {
    constexpr uint32_t ended = PERF_SET_COUNT_ENDED;
    constexpr uint32_t cut_off = ended | PERF_SET_COUNT_CUT_OFF | PERF_SET_COUNT_PARTIAL;
    assert_int_equal(flags_after_exit("7\t7", "7\t7"), ended);
    assert_int_equal(flags_after_exit("0\t0", "7\t7"), ended);
    assert_int_equal(flags_after_exit("7\t0", "7\t0"), ended);
    assert_int_equal(flags_after_exit("7\t7", "7\t8"), cut_off);
    assert_int_equal(flags_after_exit("7\t7", "0\t0"), cut_off);
}

TEST(descendants_that_the_kernel_does_not_list_make_counts_partial) {
    Machine machine("0");
    // The machine has no rings for the records of tasks.
    machine.on_open = [](const perf_event_attr &attr, Place) { return attr.task ? ESRCH : 0; };
    const auto count = [&] {
        ScriptedSet set(machine, "page-faults",
                        {.flags = PERF_SET_CHILDREN, .scope = PERF_SET_SCOPE_PROCESS});
        set->start();
        machine.run(0, 3);
        return set.totals();
    };
    assert_rows(count(), "3 exact");
    unlink(machine.proc(fmt::format("self/task/{}/children", getpid())).c_str());
    assert_rows(count(), "3 exact partial");
}

TEST(a_thread_that_exits_while_its_refusal_is_diagnosed_is_skipped) {
    for (const uint32_t flags : {0U, uint32_t{PERF_SET_BEST_EFFORT}}) {
        for (int opens_left = 0; opens_left < 4; opens_left++) {
            Machine machine("0");
            machine.add_threads(2);
            // The kernel refuses a member once, as it does when it has swapped the thread's events.
            machine.on_open = [left = std::optional<int>(), opens_left](const perf_event_attr &attr,
                                                                        Place place) mutable {
                if (place.pid != getpid() + 1) {
                    return 0;
                }
                if (!left && attr.config == PERF_COUNT_SW_PAGE_FAULTS) {
                    left = opens_left;
                    return EINVAL;
                }
                return left && (*left)-- <= 0 ? ESRCH : 0;
            };
            ScriptedSet set(machine, "{task-clock,page-faults}",
                            {.flags = flags, .scope = PERF_SET_SCOPE_PROCESS});
            set->start();
            machine.run(0, 3);
            assert_rows(set.totals(), "3 exact, 3 exact");
        }
    }
}

TEST(a_refusal_on_the_last_cpu_leaves_nothing_open) {
    Machine machine("0-3");
    machine.on_open = [](const perf_event_attr &attr, Place place) {
        return place.cpu == 3 && attr.type == PERF_TYPE_SOFTWARE ? EMFILE : 0;
    };
    assert_refused(ScriptedSet(machine, "{cycles,instructions},page-faults"), FD_LIMIT,
                   "needs 12 descriptors: cannot open 'page-faults' on CPU 3");
    assert_true(machine.open_events().empty());
}
