// SPDX-License-Identifier: MIT
// Metrics on CPUs that we lack. The expected values are worked out from perf 6.12's formulas.
#include "metrics/metrics.hpp"
#include "base/text.hpp"
#include "unit/scripted_machine.hpp"

#include <set>

using namespace unit;

namespace {

// What each event counts, by its config.
using CountsByCode = std::map<uint64_t, uint64_t>;

struct Cpu : Machine {
    explicit Cpu(std::string_view online = "0") : Machine(online) {
        counters_per_pmu = 8;
        write_pmu("cpu", "format/any", "config:21");
        write_pmu("cpu", "format/cmask", "config:24-31");
    }

    void add_events(std::string_view pmu,
                    std::initializer_list<std::pair<const char *, const char *>> events) const {
        for (const auto &[name, terms] : events) {
            write_pmu(pmu, fmt::format("events/{}", name), terms);
        }
    }

    // The values, after a second on each CPU. Exactly the events that have counts must be opened.
    std::string compute(std::string_view list, const CountsByCode &counts, int cpus = 1) {
        const Metrics metrics(*this, list);
        ScriptedSet set(*this, metrics.event_string(),
                        {.flags = PERF_SET_BEST_EFFORT, .scope = PERF_SET_SCOPE_THREAD});
        std::set<uint64_t> codes;
        for (const KernelEvent *event : open_events()) {
            codes.insert(event->attr.config);
            assert_true(counts.contains(event->attr.config));
        }
        assert_int_equal(codes.size(), counts.size());
        groups = set->info().groups;
        set->start();
        rate = [&](const KernelEvent &event) { return counts.at(event.attr.config); };
        for (int cpu = 0; cpu < cpus; cpu++) {
            run(cpu, 1);
        }
        std::vector<std::string> values;
        for (const perfattach_metric_value &value : metrics.compute(set.totals(), 0)) {
            values.push_back(fmt::format("{:.4g}", value.value));
        }
        return join(values, " ");
    }

    // Retiring, bad speculation, front end and back end. The watchdog changes only the groups.
    void assert_topdown(const CountsByCode &counts, std::string_view expected, int cpus = 1) {
        write("proc/sys/kernel/nmi_watchdog", "1\n");
        assert_text(compute("topdown", counts, cpus), expected);
        groups_beside_watchdog = groups;
        write("proc/sys/kernel/nmi_watchdog", "0\n");
        assert_text(compute("topdown", counts, cpus), expected);
        assert_int_equal(groups, 1);
    }

    size_t groups = 0;
    size_t groups_beside_watchdog = 0;
};

struct Skylake : Cpu {
    explicit Skylake(bool has_smt) {
        add_events("cpu", {{"topdown-total-slots",
                            has_smt ? "event=0x3c,umask=0x0,any=1" : "event=0x3c,umask=0x0"},
                           {"topdown-total-slots.scale", has_smt ? "2" : "4"},
                           {"topdown-slots-issued", "event=0xe,umask=0x1"},
                           {"topdown-slots-retired", "event=0xc2,umask=0x2"},
                           {"topdown-fetch-bubbles", "event=0x9c,umask=0x1"},
                           {"topdown-recovery-bubbles",
                            has_smt ? "event=0xd,umask=0x1,any=1" : "event=0xd,umask=0x1"},
                           {"topdown-recovery-bubbles.scale", has_smt ? "2" : "4"}});
    }
};

void add_slots(const Cpu &cpu, std::string_view pmu, std::string_view model) {
    cpu.write_pmu(pmu, "caps/pmu_name", model);
    cpu.add_events(pmu, {{"slots", "event=0x00,umask=0x4"},
                         {"topdown-retiring", "event=0x00,umask=0x80"},
                         {"topdown-bad-spec", "event=0x00,umask=0x81"},
                         {"topdown-fe-bound", "event=0x00,umask=0x82"},
                         {"topdown-be-bound", "event=0x00,umask=0x83"}});
}

CountsByCode slots_and(CountsByCode others) {
    others.insert({{0x400, 1000}, {0x8000, 400}, {0x8100, 100}, {0x8200, 200}, {0x8300, 300}});
    return others;
}

struct Zen : Cpu {
    Zen(int family, int model) {
        write("sys/devices/system/cpu/modalias",
              fmt::format("cpu:type:x86,ven0002fam{:04X}mod{:04X}:feature:,0000,0001\n", family,
                          model));
    }
};

struct Arm : Cpu {
    Arm(uint64_t midr, int slots) {
        write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
              fmt::format("{:#018x}\n", midr));
        write_pmu("cpu", "caps/slots", fmt::format("{:#010x}", slots));
        add_events("cpu", {{"br_mis_pred", "event=0x0010"},
                           {"cpu_cycles", "event=0x0011"},
                           {"op_retired", "event=0x003a"},
                           {"op_spec", "event=0x003b"},
                           {"stall_slot_backend", "event=0x003d"},
                           {"stall_slot_frontend", "event=0x003e"},
                           {"stall_slot", "event=0x003f"}});
    }
};

// In 1,000 cycles, 3,000 slots stall, and four ops in five retire.
CountsByCode stalls_and(CountsByCode others) {
    others.insert({{PERF_COUNT_HW_CPU_CYCLES, 1000},
                   {0x3a, 1600},
                   {0x3b, 2000},
                   {0x3d, 1800},
                   {0x3e, 1200},
                   {0x3f, 3000}});
    return others;
}

} // namespace

TEST(topdown_on_skylake) {
    Skylake alone(false);
    alone.assert_topdown({{0x3c, 1000}, {0x10e, 1800}, {0x2c2, 1600}, {0x19c, 800}, {0x10d, 50}},
                         "40 10 20 30");
    assert_int_equal(alone.groups_beside_watchdog, 2);
    Skylake(true).assert_topdown(
        {{0x20003c, 1000}, {0x10e, 900}, {0x2c2, 800}, {0x19c, 400}, {0x20010d, 50}},
        "40 10 20 30");
}

TEST(topdown_on_ice_lake) {
    Cpu cpu;
    add_slots(cpu, "cpu", "icelake");
    cpu.assert_topdown(slots_and({{0x100d, 30}, {0x104010d, 4}}), "40 11 17 32");
    cpu.assert_topdown(slots_and({{0x100d, 0}, {0x104010d, 40}}), "40 0 20 50");
}

TEST(topdown_on_sapphire_rapids) {
    Cpu cpu;
    add_slots(cpu, "cpu", "sapphire_rapids");
    cpu.assert_topdown(slots_and({{0x10ad, 30}}), "40 13 17 30");
}

TEST(topdown_on_a_hybrid_intel_sums_both_kinds_of_core) {
    Cpu cpu("0-1");
    cpu.make_hybrid("0", "1");
    add_slots(cpu, "cpu_core", "alderlake_hybrid");
    cpu.add_events("cpu_atom", {{"topdown-retiring", "event=0xc2,umask=0x0"},
                                {"topdown-bad-spec", "event=0x73,umask=0x0"},
                                {"topdown-fe-bound", "event=0x71,umask=0x0"},
                                {"topdown-be-bound", "event=0x74,umask=0x0"}});
    const CountsByCode counts = slots_and({{0xc2, 200}, {0x73, 100}, {0x71, 100}, {0x74, 600}});
    cpu.assert_topdown(counts, "40 10 20 30");
    cpu.assert_topdown(counts, "30 10 15 45", 2);
}

TEST(topdown_on_amd_from_zen_4) {
    const CountsByCode counts = {
        {0x76, 1000}, {0xc1, 2400}, {0x7aa, 3000}, {0x1000001a0, 1200}, {0x100001ea0, 1800}};
    for (const int model : {0x11, 0x61, 0x74, 0xa0}) {
        Zen(0x19, model).assert_topdown(counts, "40 10 20 30");
    }
    Zen(0x1a, 0x02).assert_topdown(counts, "30 7.5 15 22.5");
    for (const int model : {0x01, 0x21, 0x30, 0x44, 0x50}) {
        assert_refused(Metrics(Zen(0x19, model), "topdown"), UNSUPPORTED, "no known events");
    }
    assert_refused(Metrics(Zen(0x17, 0x31), "topdown"), UNSUPPORTED, "no known events");
}

TEST(topdown_on_neoverse_needs_no_slots_from_a_hypervisor) {
    const CountsByCode counts = stalls_and({{0x10, 10}});
    Arm(0x411fd401, 0).assert_topdown(counts, "50 16.5 11 22.5"); // V1
    Arm(0x410fd490, 0).assert_topdown(counts, "48 16 3 33");      // N2 r0p0
    Arm(0x410fd493, 0).assert_topdown(counts, "32 12 23 33");     // N2 r0p3
    Arm(0x410fd4f0, 0).assert_topdown(counts, "50 16.5 14 19.5"); // V2
}

TEST(topdown_on_another_arm64_takes_its_slots_from_sysfs) {
    Arm(0xc00fac30, 4).assert_topdown(stalls_and({}), "20 5 30 45");
    assert_refused(Metrics(Arm(0xc00fac30, 0), "topdown"), UNSUPPORTED, "how many slots");
}

TEST(a_metric_that_does_not_fit_is_split_even_with_best_effort) {
    Arm cpu(0x410fd4f0, 8);
    cpu.counters_per_pmu = 3;
    cpu.share = [](const KernelEvent &) { return 50; };
    assert_text(
        cpu.compute("topdown-retiring",
                    {{PERF_COUNT_HW_CPU_CYCLES, 1000}, {0x3a, 1600}, {0x3b, 2000}, {0x3f, 3000}}),
        "50");
    assert_int_equal(cpu.groups, 4);
}

TEST(a_formula_may_mix_pmus_and_takes_events_in_their_units) {
    Machine machine("0");
    machine.add_memory_controllers(2, "0");
    const Metrics metrics(machine, "x='uncore_imc/cas_count_read/' * 1e6 / instructions");
    ScriptedSet set(machine, metrics.event_string(), {.flags = PERF_SET_BEST_EFFORT});
    set->start();
    machine.run(0, 1 << 20);
    assert_text(fmt::format("{:.4g}", metrics.compute(set.totals(), 0).front().value), "122.1");
}
