// SPDX-License-Identifier: MIT
// Records and probes of machines that we lack, written as the kernel's and compilers' documents
// say.
#include "unit/scripted_machine.hpp"

#include "events/parser.hpp"
#include "events/usdt.hpp"
#include "stream/record_layout.hpp"
#include "stream/stream_options.hpp"

#include <elf.h>

using namespace unit;

TEST(a_precise_sample_has_its_weight_source_and_branches) {
    const Machine machine("0");
    constexpr uint32_t fields = PERFATTACH_FIELD_ADDRESS | PERFATTACH_FIELD_WEIGHT |
                                PERFATTACH_FIELD_DATA_SOURCE | PERFATTACH_FIELD_BRANCHES;
    std::vector<EventGroup> groups = parse_events(machine, "cycles/period=1000/pp");
    StreamOptions::from({.flags = PERFATTACH_STREAM_UNORDERED, .fields = fields})
        .ask_for_records(machine, {}, groups);
    const perf_event_attr &attr = groups[0][0].encodings[0].attr;
    assert_int_equal(attr.sample_type, PERF_SAMPLE_ADDR | PERF_SAMPLE_BRANCH_STACK |
                                           PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
    assert_int_equal(attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);

    const auto header = std::bit_cast<uint64_t>(
        perf_event_header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_EXACT_IP, 0});
    const uint64_t load = PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, L3);
    const uint64_t nothing = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA);
    perf_branch_entry branch{.from = 0x10, .to = 0x20, .mispred = 1, .cycles = 9};
    const auto words = std::bit_cast<std::array<uint64_t, 3>>(branch);
    const std::vector<uint64_t> full{header, 0x7000, 1, words[0], words[1], words[2], 212, load};
    const std::vector<uint64_t> empty{header, 0, 0, 0, nothing};

    perfattach_record record{};
    perfattach_branch data{};
    RecordBatch batch(&record, 1, sizeof record, {reinterpret_cast<uint8_t *>(&data), sizeof data});
    const RecordLayout layout(attr, 0, fields);
    assert_true(layout.decode(std::as_bytes(std::span(full)), 0, batch) ==
                RecordLayout::Decoded::whole);
    assert_int_equal(record.fields, fields | PERFATTACH_FIELD_CPU);
    assert_true(record.address == 0x7000 && record.weight == 212 && record.data_source == load &&
                record.flags == PERFATTACH_RECORD_FLAG_EXACT_IP);
    assert_true(data.from == 0x10 && data.to == 0x20 && data.cycles == 9 &&
                data.flags == PERFATTACH_BRANCH_MISPREDICTED);
    assert_true(layout.decode(std::as_bytes(std::span(empty)), 0, batch) ==
                RecordLayout::Decoded::whole);
    assert_int_equal(record.fields, PERFATTACH_FIELD_CPU);
}

TEST(usdt_operands_become_fetches_or_nothing) {
    const auto fetches = [](std::string_view text, uint16_t machine) {
        std::string all;
        const auto offset_of = [](std::string_view name) {
            return name == "total" ? std::optional<uint64_t>(4096) : std::nullopt;
        };
        for (const ProbeArgument &argument : parse_usdt_arguments(text, machine, offset_of)) {
            all += fmt::format("{}{}:{} ", argument.is_signed ? "s" : "u", argument.size,
                               argument.fetch);
        }
        return all;
    };
    assert_text(fetches("-4@%r10d 1@%sil 8@-24(%rbp) -2@$-7 8@(%rax) 4@8+total(%rip)", EM_X86_64),
                "s4:%r10 u1:%si u8:-24(%bp) s2:\\-7 u8:+0(%ax) u4:+4104(%ip) ");
    assert_text(fetches("1@%ah 8@(%rax,%rdx,8) 8f@%xmm0 4@other(%rip) 8@%fs:16", EM_X86_64),
                "u1: u8: u8: u4: u8: ");
    assert_text(fetches("-4@x1 8@[sp, 16] 2@[x29] -8@-3 8@[x0, x1]", EM_AARCH64),
                "s4:%x1 u8:+16(%sp) u2:+0(%x29) s8:\\-3 u8: ");
}

TEST(a_weak_group_is_split_only_if_it_does_not_fit) {
    Machine machine("0");
    ScriptedSet fitting(machine, "{r1,r2,r3,r4}:W", own_thread);
    ScriptedSet large(machine, "{r1,r2,r3,r4,r5}:W", own_thread);
    assert_int_equal(fitting->info().groups, 1);
    assert_int_equal(large->info().groups, 5);
    assert_refused(ScriptedSet(machine, "{r1,r2,r3,r4,r5}", own_thread), GROUP_TOO_LARGE, "");
}

TEST(the_most_precision_is_what_the_pmu_takes) {
    Machine machine("0");
    machine.on_open = [](const perf_event_attr &attr, Place) {
        return attr.precise_ip > 1 ? EOPNOTSUPP : 0;
    };
    const ScriptedSet set(machine, "cycles/period=1000/P,instructions:P", own_thread);
    assert_int_equal(machine.open_events().at(0)->attr.precise_ip, 1);
    assert_int_equal(machine.open_events().at(1)->attr.precise_ip, 0);
}
