// SPDX-License-Identifier: MIT
// The event-string parser and sysfs formats. Strings are written from what they should mean.
#include "unit/scripted_machine.hpp"

#include "base/text.hpp"
#include "events/generic.hpp"
#include "events/parser.hpp"
#include "events/terms.hpp"

#include <bit>

using namespace unit;

namespace {

constexpr int rounds = 500;

struct Named {
    std::string_view text;
    uint32_t type;
    uint64_t config;
};

// The numbers are those of perf_event_open(2).
constexpr auto generic_names = std::to_array<Named>({
    {"cycles", 0, 0},
    {"cpu-cycles", 0, 0},
    {"instructions", 0, 1},
    {"branch-instructions", 0, 4},
    {"branch-misses", 0, 5},
    {"idle-cycles-backend", 0, 8},
    {"ref-cycles", 0, 9},
    {"task-clock", 1, 1},
    {"faults", 1, 2},
    {"cs", 1, 3},
    {"major-faults", 1, 6},
    {"l1-dcache-loads", 3, 0x00000},
    {"l1i-prefetch-miss", 3, 0x10201},
    {"llc-store-misses", 3, 0x10102},
    {"dtlb-stores", 3, 0x00103},
    {"branch-load-misses", 3, 0x10005},
    {"node-prefetches", 3, 0x00206},
});

struct Workstation : Machine {
    Workstation() : Machine("0") {
        write_pmu("cpu", "format/ldlat", "config1:0-15");
        write_pmu("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
        write_pmu("cpu", "events/by-mask", "event=0x2e,umask=?");
        write("sys/kernel/tracing/events/sched/sched_waking/id", "301\n");
        write("sys/kernel/tracing/events/sched/sched_wakeup/id", "302\n");
        write("sys/kernel/tracing/events/sched/enable", "0\n");
    }

    perf_event_attr attr_of(std::string_view text) const {
        return parse_events(*this, text).at(0).at(0).encodings.at(0).attr;
    }
};

std::string meaning(uint32_t type, uint64_t config, bool user, bool kernel, bool pinned) {
    return fmt::format("{}/{:#x}/user={}/kernel={}/pinned={} ", type, config, user, kernel, pinned);
}

std::string meaning(const std::vector<EventGroup> &groups) {
    std::string text;
    for (const EventGroup &group : groups) {
        for (const Event &event : group) {
            const perf_event_attr &attr = event.encodings.at(0).attr;
            text += meaning(attr.type, attr.config, !attr.exclude_user, !attr.exclude_kernel,
                            attr.pinned);
        }
        text += "| ";
    }
    return text;
}

// Makes up an event string, and keeps note of what it means.
class Author {
public:
    explicit Author(Random &random) : random_(random) {
        do {
            write_group();
        } while (another());
    }

    std::string text;
    std::string intent;

private:
    void punctuate(std::string_view mark) {
        constexpr std::array spaces = {"", "", "", " ", "\t", " \n "};
        text += random_.pick(spaces);
        text += mark;
        text += random_.pick(spaces);
    }

    bool another() {
        const bool more = !random_.one_in(3);
        punctuate(more ? "," : "");
        return more;
    }

    void write_group() {
        constexpr std::array choices = {"", "", "u", "k", "D", "uD"};
        if (random_.one_in(2)) {
            write_event("", true);
        } else {
            const std::string shared = random_.pick(choices);
            punctuate("{");
            write_event(shared, true);
            while (another()) {
                write_event(shared, false);
            }
            punctuate(shared.empty() ? "}" : "}:" + shared);
        }
        intent += "| ";
    }

    void write_event(const std::string &shared, bool leads) {
        constexpr std::array choices = {"", "", "u", "k", "ku"};
        const std::string own = random_.pick(choices);
        const auto [type, config] = write_name();
        text += (own.empty() || text.ends_with('/') ? "" : ":") + own;
        const auto has = [all = own + shared](char letter) {
            return all.find(letter) != std::string::npos;
        };
        intent +=
            meaning(type, config, has('u') || !has('k'), has('k') || !has('u'), leads && has('D'));
    }

    std::pair<uint32_t, uint64_t> write_name() {
        const uint64_t number = random_.number();
        switch (random_.below(6)) {
        case 0:
            text += fmt::format("r{}{:x}", random_.one_in(2) ? "0x" : "", number);
            return {PERF_TYPE_RAW, number};
        case 1:
            text += fmt::format("cpu/umask={}", number >> 8 & 0xff);
            punctuate(",");
            text += fmt::format("event={:#x}/", number & 0xff);
            return {big_type, number & 0xffff};
        case 2:
            text += "sched:sched_waking";
            return {PERF_TYPE_TRACEPOINT, 301};
        case 3:
            text += fmt::format("mem:{:#x}/8:w", number);
            return {PERF_TYPE_BREAKPOINT, 0};
        default:
            const Named &named = random_.pick(generic_names);
            for (const char letter : named.text) {
                const int other = letter == '-' ? '_' : toupper(letter);
                text += random_.one_in(4) ? static_cast<char>(other) : letter;
            }
            return {named.type, named.config};
        }
    }

    Random &random_;
};

// Writes the runs of a mask as sysfs does.
std::string ranges_of(uint64_t mask) {
    CpuList bits;
    for (; mask != 0; mask &= mask - 1) {
        bits.insert(std::countr_zero(mask));
    }
    return bits.text();
}

// Gathers the bits under a mask, which undoes what a format does.
uint64_t gather(uint64_t field, uint64_t mask) {
    uint64_t value = 0;
    for (int bit = 63; bit >= 0; bit--) {
        value = (mask >> bit & 1) != 0 ? value << 1 | (field >> bit & 1) : value;
    }
    return value;
}

} // namespace

TEST(event_strings_mean_what_was_written) {
    const Workstation machine;
    Random random;
    for (int round = 0; round < rounds; round++) {
        const Author author(random);
        assert_text(author.text + meaning(parse_events(machine, author.text)),
                    author.text + author.intent);
    }
}

TEST(a_brace_too_many_or_too_few_is_a_syntax_error) {
    const Workstation machine;
    Random random;
    for (int round = 0; round < rounds; round++) {
        std::string text = Author(random).text;
        const size_t brace = text.find_first_of("{}", random.below(text.size()));
        if (brace == std::string::npos) {
            text += '}';
        } else {
            text.replace(brace, 1, random.one_in(2) ? 0 : 2, text[brace]);
        }
        assert_refused(parse_events(machine, text), SYNTAX, "at column");
    }
}

TEST(damaged_event_strings_give_events_or_a_reason) {
    constexpr std::string_view marks = "{},:/=@*-+ 0xrup\xff";
    const Workstation machine;
    Random random;
    for (int round = 0; round < rounds; round++) {
        std::string text = Author(random).text;
        for (uint64_t edits = 1 + random.below(3); edits > 0; edits--) {
            const size_t at = random.below(text.size());
            text.replace(at, random.below(3), 1, random.pick(marks));
        }
        try {
            for (const EventGroup &group : parse_events(machine, text)) {
                assert_false(group.empty());
                assert_true(std::ranges::all_of(group, [](const Event &event) {
                    return event.encodings.empty() == event.unsupported.has_value();
                }));
            }
        } catch (const Error &error) {
            assert_true(error.reason() == PERFATTACH_REASON_SYNTAX ||
                        error.reason() == PERFATTACH_REASON_UNKNOWN_EVENT);
        }
    }
}

TEST(formats_spread_a_value_over_their_bits_and_no_others) {
    constexpr std::array names = {"config", "config1", "config2"};
    Random random;
    for (int round = 0; round < 10 * rounds; round++) {
        const uint64_t mask = std::max<uint64_t>(random.number(), 1);
        const size_t field = random.below(names.size());
        const std::string format = fmt::format("{}:{}", names[field], ranges_of(mask));
        const uint64_t value = random.number();
        const std::array<uint64_t, 3> before = {random.bits(), random.bits(), random.bits()};
        perf_event_attr attr{.config = before[0], .config1 = before[1], .config2 = before[2]};
        if (static_cast<int>(std::bit_width(value)) > std::popcount(mask)) {
            assert_refused(set_format_bits(attr, format, value), SYNTAX,
                           fmt::format("its {} bits", std::popcount(mask)));
            continue;
        }
        set_format_bits(attr, format, value);
        std::array<uint64_t, 3> after = {attr.config, attr.config1, attr.config2};
        assert_int_equal(gather(after[field], mask), value);
        after[field] = (after[field] & ~mask) | (before[field] & mask);
        assert_true(after == before);
    }
}

TEST(formats_that_cannot_be_read_are_unsupported) {
    perf_event_attr attr{};
    for (const char *format : {"", "config", "config:", "config:64", "config:7-0", "config:0-7,",
                               "config:a", "config9:0"}) {
        assert_refused(set_format_bits(attr, format, 1), UNSUPPORTED, "sysfs format");
    }
}

TEST(terms_amend_a_named_event_wherever_they_stand) {
    const Workstation machine;
    assert_int_equal(machine.attr_of("mem-loads").config1, 3);
    assert_int_equal(machine.attr_of("cpu/ldlat=30,mem-loads/").config1, 30);
    assert_int_equal(machine.attr_of("cpu/mem-loads,umask=2/").config, 0x2cd);
    assert_int_equal(machine.attr_of("cpu/by-mask,umask=0x41/").config, 0x412e);
    assert_refused(machine.attr_of("cpu/by-mask/"), SYNTAX, "umask=VALUE");
    assert_refused(machine.attr_of("mem-laods"), UNKNOWN_EVENT, "did you mean 'mem-loads'?");
}

TEST(a_generic_name_on_a_core_pmu_takes_terms) {
    Workstation machine;
    machine.make_hybrid("0", "1");
    const perf_event_attr attr = machine.attr_of("cpu_atom/branches, period=1000/");
    assert_int_equal(attr.config, uint64_t{small_type} << 32 | PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    assert_int_equal(attr.sample_period, 1000);
}

TEST(attributes_are_named_as_the_generic_events_that_they_are) {
    const Workstation machine;
    const auto name_of = [&](uint32_t type, uint64_t config) {
        const perf_event_attr attr{.type = type, .config = config};
        return events_from_attrs(machine, {&attr, 1}, {})[0][0].name;
    };
    for (const GenericEvent &generic : generic_events()) {
        assert_text(name_of(generic.type, generic.config), generic.name);
    }
    assert_text(name_of(PERF_TYPE_HW_CACHE, 0x20000), "type=3/config=0x20000/");
    assert_text(name_of(PERF_TYPE_SOFTWARE, 99), "type=1/config=0x63/");
}

TEST(tracepoint_patterns_expand_in_order) {
    const Workstation machine;
    const std::vector<EventGroup> groups = parse_events(machine, "{sched:*},sched:sched_wakin");
    assert_int_equal(groups[0].size(), 2);
    assert_text(groups[0][0].name, "sched:sched_wakeup");
    assert_int_equal(groups[0][1].encodings[0].attr.config, 301);
    assert_refused(throw Error(*groups[1][0].unsupported), UNKNOWN_EVENT,
                   "mean 'sched:sched_waking'?");
}

TEST(a_name_that_pmus_count_in_different_units_is_not_summed) {
    Workstation machine;
    machine.add_memory_controllers(2, "0");
    machine.write_pmu("uncore_imc_1", "events/cas_count_read.scale", "1");
    assert_refused(machine.attr_of("cas_count_read"), UNSUPPORTED, "cannot be summed");
}
