// SPDX-License-Identifier: MIT
// Properties of CPU lists, printable text and the scaling arithmetic, each against a plain model.
#include "base/cpu_list.hpp"
#include "base/text.hpp"
#include "set/totals.hpp"
#include "unit/harness.hpp"

#include <bitset>
#include <optional>

using namespace perfattach;
using namespace unit;

namespace {

constexpr int trials = 2000;

using CpuBits = std::bitset<200>;

// Ranges in any order, overlapping, and spaced as people type them.
std::string write_cpus(Random &random, CpuBits &cpus) {
    constexpr std::array spaces = {"", "", " ", "\t", " \n"};
    std::vector<std::string> pieces(random.below(6));
    for (std::string &piece : pieces) {
        const size_t first = random.below(160);
        const size_t last = first + (random.one_in(2) ? 0 : random.below(40));
        piece = fmt::format("{}{}{}", random.pick(spaces), first, random.pick(spaces));
        if (last > first || random.one_in(4)) {
            piece += fmt::format("-{}{}", random.pick(spaces), last);
        }
        for (size_t cpu = first; cpu <= last; cpu++) {
            cpus.set(cpu);
        }
    }
    return join(pieces, ",");
}

// As the kernel prints a mask.
std::string canonical(const CpuBits &cpus) {
    std::string text;
    for (size_t cpu = 0; cpu + 1 < cpus.size(); cpu++) {
        const bool continues = cpu > 0 && cpus[cpu - 1];
        if (cpus[cpu] && !continues) {
            text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
        } else if (cpus[cpu] && !cpus[cpu + 1]) {
            text += fmt::format("-{}", cpu);
        }
    }
    return text;
}

// The well-formed byte sequences of the Unicode standard, less the control characters.
size_t model_character_length(std::string_view text) {
    struct Form {
        unsigned char first_low, first_high, second_low, second_high;
        size_t length;
    };
    constexpr auto forms = std::to_array<Form>({
        {0x20, 0x7e, 0, 0, 1},
        {0xc2, 0xc2, 0xa0, 0xbf, 2},
        {0xc3, 0xdf, 0x80, 0xbf, 2},
        {0xe0, 0xe0, 0xa0, 0xbf, 3},
        {0xe1, 0xec, 0x80, 0xbf, 3},
        {0xed, 0xed, 0x80, 0x9f, 3},
        {0xee, 0xef, 0x80, 0xbf, 3},
        {0xf0, 0xf0, 0x90, 0xbf, 4},
        {0xf1, 0xf3, 0x80, 0xbf, 4},
        {0xf4, 0xf4, 0x80, 0x8f, 4},
    });
    const auto has = [&](size_t at, unsigned char low, unsigned char high) {
        return at < text.size() && static_cast<unsigned char>(text[at]) >= low &&
               static_cast<unsigned char>(text[at]) <= high;
    };
    for (const Form &form : forms) {
        if (has(0, form.first_low, form.first_high) &&
            (form.length < 2 || has(1, form.second_low, form.second_high)) &&
            (form.length < 3 || has(2, 0x80, 0xbf)) && (form.length < 4 || has(3, 0x80, 0xbf))) {
            return form.length;
        }
    }
    return 0;
}

// Long multiplication and division in one pass over the bits, with no wider type.
uint64_t model_multiply_divide(uint64_t value, uint64_t multiplier, uint64_t divisor) {
    uint64_t quotient = 0;
    uint64_t remainder = 0;
    bool overflow = false;
    const auto add = [&](uint64_t wholes, uint64_t rest) {
        const bool carry = rest >= divisor - remainder;
        remainder = carry ? rest - (divisor - remainder) : remainder + rest;
        overflow |= __builtin_add_overflow(quotient, wholes, &quotient);
        overflow |= __builtin_add_overflow(quotient, carry ? 1 : 0, &quotient);
    };
    for (int bit = 63; bit >= 0; bit--) {
        add(quotient, remainder);
        if ((multiplier >> bit & 1) != 0) {
            add(value / divisor, value % divisor);
        }
    }
    add(0, divisor / 2);
    return overflow ? UINT64_MAX : quotient;
}

uint64_t model_add(uint64_t a, uint64_t b) {
    return a + std::min(b, UINT64_MAX - a);
}

// What one spot counted in an interval: enabled time, running time and value.
using Amounts = std::array<uint64_t, 3>;

void assert_row(std::span<const Totals> tallies, Since since, std::span<const Amounts> model) {
    perf_set_count expected{};
    bool starved = false;
    for (const auto &[enabled, running, raw] : model) {
        const uint64_t value = running > 0 ? model_multiply_divide(raw, enabled, running) : 0;
        expected.value = model_add(expected.value, value);
        expected.raw = model_add(expected.raw, raw);
        expected.enabled_ns += enabled;
        expected.running_ns += running;
        starved |= enabled > 0 && running == 0;
    }
    expected.flags = starved ? PERF_SET_COUNT_STARVED : 0;
    if (expected.running_ns > 0) {
        const bool shared = expected.running_ns < expected.enabled_ns;
        expected.state = shared ? PERF_SET_STATE_SCALED : PERF_SET_STATE_EXACT;
        expected.flags |= starved ? PERF_SET_COUNT_PARTIAL : 0;
    }
    perf_set_count row{};
    for (const Totals &tally : tallies) {
        tally.add_to(row, 0, since);
    }
    set_state(row);
    assert_memory_equal(&row, &expected, sizeof row);
}

// Forty of these do not overflow a counter, but scaling and summing them does.
Amounts random_amounts(Random &random) {
    const uint64_t enabled = random.number() >> 8;
    const std::array<uint64_t, 4> running = {0, enabled, enabled, enabled >> random.below(50)};
    const uint64_t ran = random.pick(running);
    return {enabled, ran, ran > 0 ? random.number() >> 6 : 0};
}

} // namespace

TEST(cpu_lists_agree_with_bit_sets) {
    Random random;
    for (int round = 0; round < trials; round++) {
        CpuBits a;
        CpuBits b;
        CpuList left = CpuList::parse(write_cpus(random, a));
        const CpuList right = CpuList::parse(write_cpus(random, b));
        assert_text(left.text(), canonical(a));
        assert_int_equal(left.size(), a.count());
        assert_true(CpuList::parse(left.text()) == left);
        assert_text((left & right).text(), canonical(a & b));
        assert_text((left | right).text(), canonical(a | b));
        assert_text((left - right).text(), canonical(a & ~b));

        const size_t cpu = random.below(a.size() - 1);
        assert_int_equal(left.contains(static_cast<int>(cpu)), a.test(cpu));
        left.insert(static_cast<int>(cpu));
        assert_text(left.text(), canonical(a.set(cpu)));
    }
}

TEST(bad_cpu_lists_are_refused_with_their_fault) {
    for (const char *text : {"a", "1,", ",1", "1-", "-1", "1-2-3", "1 2", "+1", "0x1", "1.5",
                             "18446744073709551616"}) {
        assert_refused(CpuList::parse(text), BAD_CPU, "is not a CPU or a range");
    }
    assert_refused(CpuList::parse("0,3-2"), BAD_CPU, "'3-2' runs backwards");
    assert_refused(CpuList::parse("0-4294967296"), BAD_CPU, "end at 65535");
    assert_int_equal(CpuList::parse("0-65535").size(), 65536);
}

TEST(printable_copies_agree_with_the_unicode_table) {
    constexpr auto edges = std::to_array<unsigned char>(
        {0x00, 0x0a, 0x1b, 0x1f, 0x20, 0x7e, 0x7f, 0x80, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xa0,
         0xbf, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xf8, 0xff});
    Random random;
    for (int round = 0; round < 20 * trials; round++) {
        std::string text(random.below(16), ' ');
        for (char &byte : text) {
            byte = static_cast<char>(random.one_in(4) ? random.bits() : random.pick(edges));
        }
        std::vector<char> out(1 + random.below(20), 'x');
        std::string expected;
        for (std::string_view rest = text; !rest.empty();) {
            const size_t length = model_character_length(rest);
            const size_t taken = std::max<size_t>(length, 1);
            if (expected.size() + taken >= out.size()) {
                break;
            }
            expected += length > 0 ? rest.substr(0, length) : "?";
            rest.remove_prefix(taken);
        }
        copy_printable(text, out);
        assert_text(out.data(), expected);
    }
}

TEST(scaling_rounds_to_nearest_and_saturates) {
    assert_int_equal(multiply_divide(5, 1, 2), 3);
    assert_int_equal(multiply_divide(7, 1, 3), 2);
    assert_int_equal(multiply_divide(UINT64_MAX - 1, UINT64_MAX, UINT64_MAX), UINT64_MAX - 1);
    assert_int_equal(multiply_divide(uint64_t{1} << 63, 2, 1), UINT64_MAX);
    Random random;
    for (int round = 0; round < 20 * trials; round++) {
        const uint64_t value = random.number();
        const uint64_t multiplier = random.number();
        const uint64_t divisor = std::max<uint64_t>(random.number(), 1);
        assert_int_equal(multiply_divide(value, multiplier, divisor),
                         model_multiply_divide(value, multiplier, divisor));
        assert_int_equal(saturating_add(value, multiplier), model_add(value, multiplier));
    }
}

// The model adds up what happened in each interval. A tally sees only the kernel's running totals,
// which start again when events are reopened.
TEST(tallies_agree_with_sums_of_what_happened) {
    constexpr size_t spots = 3;
    Random random;
    for (int round = 0; round < trials / 4; round++) {
        std::vector<Totals> tallies(spots, Totals(1));
        std::array<Amounts, spots> kernel{};
        std::array<std::array<Amounts, spots>, 2> model{};
        for (int step = 0; step < 40; step++) {
            const size_t spot = random.below(spots);
            const Amounts amounts = random_amounts(random);
            for (Amounts *sum : {&kernel[spot], &model[0][spot], &model[1][spot]}) {
                std::ranges::transform(*sum, amounts, sum->begin(), std::plus());
            }
            tallies[spot].advance(kernel[spot].data());
            if (random.one_in(5)) {
                const Amounts dip = {kernel[spot][0] / 2, kernel[spot][1] / 2, kernel[spot][2] / 2};
                tallies[spot].advance(dip.data());
            }
            if (random.one_in(5)) {
                tallies[spot].carry_over();
                kernel[spot] = {};
            }
            const Since since = random.one_in(2) ? since_reset : since_delta;
            assert_row(tallies, since, model[since]);
            if (random.one_in(4)) {
                std::ranges::for_each(tallies, [&](Totals &tally) { tally.restart(since); });
                model[since] = {};
            }
        }
    }
}
