// SPDX-License-Identifier: MIT
// The formulas are the vendors': Intel's TMA, AMD's pipeline utilization and Arm's telemetry
// specifications. perf's metrics have the same.
#include "metrics/topdown.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/perf/pmu.hpp"

#include <algorithm>

namespace perfattach {
namespace {

std::string capability(const Kernel &kernel, const Pmu &pmu, std::string_view name) {
    return read_text(
               kernel.sys(fmt::format("bus/event_source/devices/{}/caps/{}", pmu.name(), name)))
        .value_or("");
}

bool all_have(std::span<const Pmu> cores, std::initializer_list<std::string_view> events) {
    return std::ranges::all_of(cores, [&](const Pmu &pmu) {
        return std::ranges::all_of(events, [&](auto name) { return pmu.event(name).has_value(); });
    });
}

// Ice Lake and later, and Atom since Tremont. On a hybrid machine each event is a sum over both
// kinds of core.
TopdownFormulas from_intel_slots(const Kernel &kernel, std::span<const Pmu> cores) {
    const auto share = [](std::string_view event) {
        return fmt::format("'topdown-{}' / ('topdown-retiring' + 'topdown-bad-spec' + "
                           "'topdown-fe-bound' + 'topdown-be-bound')",
                           event);
    };
    TopdownFormulas formulas{share("retiring"), share("bad-spec"), share("fe-bound"),
                             share("be-bound")};
    const std::string model = capability(kernel, cores.front(), "pmu_name");
    const bool is_ice_lake = model == "icelake";
    if (!is_ice_lake && model != "sapphire_rapids" && model != "granite_rapids") {
        return formulas;
    }
    // These take the slots of dropped uops for the front end's: INT_MISC.UOP_DROPPING.
    formulas.frontend += fmt::format(" - 'r10{}' / 'slots'", is_ice_lake ? "0d" : "ad");
    if (is_ice_lake) {
        formulas.backend += " + 5 * 'r104010d' / 'slots'"; // INT_MISC.CLEARS_COUNT
    }
    formulas.bad_speculation = fmt::format("max(1 - {} - ({}) - ({}), 0)", formulas.retiring,
                                           formulas.frontend, formulas.backend);
    return formulas;
}

// Sandy Bridge to Cascade Lake, and older Atoms. The scales in sysfs turn cycles into slots.
TopdownFormulas from_intel_bubbles(std::span<const Pmu> cores) {
    const std::string issued = all_have(cores, {"topdown-recovery-bubbles"})
                                   ? "('topdown-slots-issued' + 'topdown-recovery-bubbles')"
                                   : "'topdown-slots-issued'";
    return {"'topdown-slots-retired' / 'topdown-total-slots'",
            fmt::format("({} - 'topdown-slots-retired') / 'topdown-total-slots'", issued),
            "'topdown-fetch-bubbles' / 'topdown-total-slots'",
            fmt::format("1 - ('topdown-fetch-bubbles' + {}) / 'topdown-total-slots'", issued)};
}

// The ops that an AMD core dispatches in a cycle, or 0 if it is not Zen 4 or a known later one.
int amd_slots(const Kernel &kernel) {
    // "cpu:type:x86,ven0002fam0019mod0011:feature:..."
    const std::string alias = read_text(kernel.sys("devices/system/cpu/modalias")).value_or("");
    const auto field = [&](std::string_view name) {
        const size_t at = alias.find(name);
        return at == std::string::npos ? std::nullopt
                                       : parse_digits(alias.substr(at + name.size(), 4), 16);
    };
    constexpr uint64_t amd = 2;
    if (field(",ven") != amd) {
        return 0;
    }
    const uint64_t series = field("mod").value_or(0) >> 4;
    const bool is_zen_3 = series == 0 || (series >= 2 && series <= 5);
    return field("fam") == 0x1aU ? 8 : field("fam") == 0x19U && !is_zen_3 ? 6 : 0;
}

// The codes are those of ls_not_halted_cyc (76), ex_ret_ops (c1), de_src_op_disp.all (aa), and
// de_no_dispatch_per_slot (1a0) for the front end and the back end.
TopdownFormulas from_amd(int slots) {
    const auto share = [&](std::string_view ops) {
        return fmt::format("{} / ({} * 'r76')", ops, slots);
    };
    return {share("'rc1'"), share("('r7aa' - 'rc1')"), share("'r1000001a0'"),
            share("'r100001ea0'")};
}

struct ArmCore {
    uint64_t slots = 0;
    // The cycles of a mispredicted branch that the stall events take for each end's own.
    int frontend_recovery = 0;
    int backend_recovery = 0;
    bool counts_an_extra_stall = false; // in each cycle

    bool operator==(const ArmCore &) const = default;
};

// A virtual machine reports no slots, so the Neoverse cores have theirs here.
ArmCore arm_core_of(const Kernel &kernel, const Pmu &pmu) {
    const CpuList cpus = pmu.cpus();
    const std::string path = fmt::format("devices/system/cpu/cpu{}/regs/identification/midr_el1",
                                         cpus.empty() ? 0 : *cpus.begin());
    const uint64_t midr = parse_number(read_text(kernel.sys(path)).value_or("")).value_or(0);
    constexpr uint64_t variant_and_revision = 0xf0000f;
    switch (midr & ~variant_and_revision) {
    case 0x410fd400: // Neoverse V1
        return {8, 4, 0};
    case 0x410fd490: // Neoverse N2, which has an erratum before r0p3
        return {5, 1, 3, (midr & variant_and_revision) < 3};
    case 0x410fd4f0: // Neoverse V2
        return {8, 1, 3};
    default:
        return {parse_number(capability(kernel, pmu, "slots")).value_or(0)};
    }
}

TopdownFormulas from_arm(const ArmCore &core) {
    const auto stalled = [&](std::string_view event, bool is_too_high) {
        return fmt::format("{}'{}'{} / ({} * 'cpu_cycles')", is_too_high ? "(" : "", event,
                           is_too_high ? " - 'cpu_cycles')" : "", core.slots);
    };
    const auto recovery = [](char sign, int cycles) {
        return cycles == 0 ? ""
                           : fmt::format(" {} {} * 'br_mis_pred' / 'cpu_cycles'", sign, cycles);
    };
    const std::string busy = "(1 - " + stalled("stall_slot", core.counts_an_extra_stall) + ")";
    return {"'op_retired' / 'op_spec' * " + busy,
            "(1 - 'op_retired' / 'op_spec') * " + busy +
                recovery('+', core.frontend_recovery + core.backend_recovery),
            stalled("stall_slot_frontend", core.counts_an_extra_stall) +
                recovery('-', core.frontend_recovery),
            stalled("stall_slot_backend", false) + recovery('-', core.backend_recovery)};
}

Error no_topdown(std::string_view why) {
    return {EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED, "{}", why};
}

} // namespace

TopdownFormulas topdown_formulas(const Kernel &kernel) {
    const std::vector<Pmu> cores = Pmu::cores(kernel);
    if (cores.empty()) {
        throw Error(ENOENT, PERFATTACH_REASON_NO_PMU, "this machine has no hardware counters");
    }
    if (all_have(cores, {"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound",
                         "topdown-be-bound"})) {
        return from_intel_slots(kernel, cores);
    }
    if (all_have(cores, {"topdown-total-slots", "topdown-slots-issued", "topdown-slots-retired",
                         "topdown-fetch-bubbles"})) {
        return from_intel_bubbles(cores);
    }
    if (const int slots = amd_slots(kernel); slots != 0) {
        return from_amd(slots);
    }
    if (!all_have(cores, {"stall_slot", "stall_slot_frontend", "stall_slot_backend", "op_retired",
                          "op_spec"})) {
        throw no_topdown("this CPU, or its hypervisor, offers no known events for the pipeline's "
                         "slots");
    }
    const ArmCore core = arm_core_of(kernel, cores.front());
    if (core.slots == 0) {
        throw no_topdown("this CPU, or its hypervisor, does not say how many slots a cycle has");
    }
    if (!std::ranges::all_of(cores,
                             [&](const Pmu &pmu) { return arm_core_of(kernel, pmu) == core; })) {
        throw no_topdown(
            "this machine's kinds of core differ in their slots; write a formula for one");
    }
    return from_arm(core);
}

} // namespace perfattach
