// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/vm_settings.hpp"

#include <set>

namespace perfattach {
namespace {

// Returns those of the boolean flags that are set.
std::set<std::string_view> set_vm_flags(const VmLayout &layout, RemoteMemory &memory,
                                        const std::set<std::string_view> &wanted) {
    constexpr uint64_t most_flags = 4096;
    constexpr uint64_t longest_name = 32;
    const uint64_t flags = memory.get(layout.flags_address);
    const uint64_t count = std::min(memory.get(layout.flag_count_address), most_flags);
    std::set<std::string_view> found;
    for (uint64_t i = 0; i < count; i++) {
        const VmObject flag(memory, flags + (i * layout.flag_size), layout.flag_size);
        const auto name =
            wanted.find(VmObject(memory, flag.get(layout.flag_name), longest_name).text());
        if (name != wanted.end() && memory.get<uint8_t>(flag.get(layout.flag_value)) != 0) {
            found.insert(*name);
        }
    }
    return found;
}

// Returns the address of one of the counters that jstat shows, or 0. They are in a list of entries,
// each of which has its length and the offsets of its name and its value.
uint64_t find_vm_counter(const VmLayout &layout, RemoteMemory &memory, std::string_view name) {
    constexpr uint32_t most_entries = 1024;
    const uint64_t start = memory.get(layout.perf_data_address);
    const auto [first, count] = memory.get<std::array<uint32_t, 2>>(start + 24);
    uint64_t at = start + first;
    for (uint32_t i = 0; i < std::min(count, most_entries); i++) {
        const auto entry = memory.get<std::array<uint32_t, 5>>(at);
        if (VmObject(memory, at + entry[1], name.size() + 1).text() == name) {
            return at + entry[4];
        }
        at += entry[0];
    }
    return 0;
}

} // namespace

VmSettings VmSettings::read(const VmLayout &layout, RemoteMemory &memory) {
    const auto flags = set_vm_flags(
        layout, memory, {"DebugNonSafepoints", "UseParallelGC", "UseSerialGC", "UseShenandoahGC"});
    // The count of full collections is the field after that of all.
    const uint64_t all = memory.get(layout.java_heap_address) + layout.collections;
    VmSettings settings{all + sizeof(uint32_t), all, flags.contains("DebugNonSafepoints")};
    if (flags.contains("UseSerialGC") || flags.contains("UseParallelGC")) {
        settings.cycles = 0;
        return settings;
    }
    // These count the pauses of concurrent cycles. Shenandoah's are not among all collections.
    const bool is_shenandoah = flags.contains("UseShenandoahGC");
    const uint64_t pauses = find_vm_counter(layout, memory,
                                            is_shenandoah ? "sun.gc.collector.1.invocations"
                                                          : "sun.gc.collector.2.invocations");
    if (pauses != 0 || is_shenandoah) {
        settings.cycles = pauses != 0 ? std::optional(pauses) : std::nullopt;
    }
    return settings;
}

} // namespace perfattach
