// SPDX-License-Identifier: MIT
// PMUs that refuse what others take, as the kernel's drivers describe them.
#include "events/parser.hpp"
#include "unit/scripted_machine.hpp"

using namespace unit;

namespace {

// Ice Lake and later.
struct Topdown : Machine {
    Topdown() : Machine("0") {
        write_pmu("cpu", "events/slots", "event=0x00,umask=0x4");
        write_pmu("cpu", "events/topdown-retiring", "event=0x00,umask=0x80");
        write_pmu("cpu", "events/topdown-fe-bound", "event=0x00,umask=0x82");
    }

    // As "LEADER:MEMBER", in hexadecimal.
    std::string configs() const {
        std::string text;
        for (const KernelEvent *event : open_events()) {
            text += event->leader
                        ? fmt::format("{:x}:{:x} ", event->leader->attr.config, event->attr.config)
                        : "";
        }
        return text;
    }
};

} // namespace

TEST(a_topdown_metric_is_led_by_slots_however_it_is_written) {
    for (const auto &[events, configs, rows] : {
             std::tuple("topdown-retiring", "400:8000 ", "7 exact"),
             std::tuple("{topdown-retiring,topdown-fe-bound}", "400:8000 400:8200 ",
                        "7 exact, 7 exact"),
             std::tuple("{slots,topdown-retiring}", "400:8000 ", "7 exact, 7 exact"),
             std::tuple("{cycles,r8200}", "400:0 400:8200 ", "7 exact, 7 exact"),
         }) {
        Topdown machine;
        ScriptedSet set(machine, events, own_thread);
        assert_text(machine.configs(), configs);
        set->start();
        machine.run(0, 7);
        assert_rows(set.totals(), rows);
    }
}

TEST(a_cpu_without_slots_has_ordinary_events_with_those_codes) {
    Machine machine("0");
    const ScriptedSet set(machine, "r8000", own_thread);
    assert_int_equal(machine.open_events().size(), 1);
}

TEST(a_topdown_metric_is_never_read_from_its_register) {
    Topdown machine;
    Context context(machine, {.scope = PERF_SET_SCOPE_THREAD, .flags = PERF_SET_REGISTER_READS});
    const auto by_registers = [&](std::string_view events) {
        return GroupSpec(parse_events(machine, events).front(), 0).reads_from_registers(context);
    };
    assert_true(by_registers("cycles"));
    assert_false(by_registers("{slots,topdown-retiring}"));
}

TEST(big_little_before_linux_6_6_counts_on_both_kinds_of_core) {
    Machine machine("0-1");
    machine.make_hybrid("0", "1");
    machine.write_pmu("cpu_core", "events/cpu_cycles", "event=0x11");
    machine.write_pmu("cpu_atom", "events/cpu_cycles", "event=0x11");
    machine.on_open = [](const perf_event_attr &attr, Place) {
        return attr.type == PERF_TYPE_HARDWARE && attr.config >> 32 != 0 ? ENOENT : 0;
    };
    ScriptedSet set(machine, "cycles", own_thread);
    set->start();
    machine.run(0, 100);
    machine.run(1, 20);
    assert_rows(set.totals(), "120 exact");
}

TEST(a_pmu_that_cannot_count_guests_is_told_not_to) {
    for (const int refusal : {EOPNOTSUPP, EINVAL}) {
        Machine machine("0");
        machine.on_open = [&](const perf_event_attr &attr, Place) {
            return attr.type == PERF_TYPE_HARDWARE && !attr.exclude_guest ? refusal : 0;
        };
        ScriptedSet set(machine, "{cycles,instructions}", own_thread);
        set->start();
        machine.run(0, 5);
        assert_rows(set.totals(), "5 exact, 5 exact");
    }
}

TEST(a_snapshot_event_is_a_level_in_every_interval) {
    Machine machine("0");
    machine.add_memory_controllers(1, "0");
    machine.write_pmu("uncore_imc_0", "events/occupancy", "event=0x01");
    machine.write_pmu("uncore_imc_0", "events/occupancy.snapshot", "1");
    ScriptedSet set(machine, "uncore_imc_0/occupancy/");
    set->start();
    machine.run(0, 40);
    assert_rows(set.delta(), "40 exact level");
    assert_rows(set.delta(), "40 exact level");
    set->reset();
    machine.run(0, 2);
    assert_rows(set.totals(), "42 exact level");
}
