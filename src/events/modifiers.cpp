// SPDX-License-Identifier: MIT
#include "events/modifiers.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr std::string_view modifier_letters = "ukhGHIDepPSWbR";
constexpr std::string_view for_leaders = "De";
constexpr long most_precise = 3;

bool has(std::string_view letters, char letter) {
    return letters.find(letter) != std::string_view::npos;
}

void apply_letters(perf_event_attr &attr, std::string_view letters) {
    if (has(letters, 'u') || has(letters, 'k') || has(letters, 'h')) {
        attr.exclude_user = !has(letters, 'u');
        attr.exclude_kernel = !has(letters, 'k');
        attr.exclude_hv = !has(letters, 'h');
    }
    if (has(letters, 'G') || has(letters, 'H')) {
        attr.exclude_guest = !has(letters, 'G');
        attr.exclude_host = !has(letters, 'H');
    }
    attr.exclude_idle |= has(letters, 'I');
    attr.pinned |= has(letters, 'D');
    attr.exclusive |= has(letters, 'e');
    if (has(letters, 'p')) {
        attr.precise_ip = std::ranges::count(letters, 'p');
    }
    if (has(letters, 'P')) {
        attr.precise_ip = most_precise;
    }
}

} // namespace

Modified split_modifiers(std::string_view text, size_t fields) {
    const size_t colon = last_separator(text);
    if (colon == std::string_view::npos ||
        static_cast<size_t>(std::ranges::count(text, ':')) < fields ||
        text.find_first_not_of(modifier_letters, colon + 1) != std::string_view::npos) {
        return {text, {}};
    }
    return {text.substr(0, colon), text.substr(colon + 1)};
}

void apply_modifiers(Event &event, std::string_view own, std::string_view group, bool leads) {
    std::string letters(own);
    for (const char letter : group) {
        // Precision adds up, as in perf.
        if ((letter == 'p' || !has(own, letter)) && (leads || !has(for_leaders, letter))) {
            letters += letter;
        }
    }
    std::erase_if(letters, [](char letter) { return letter == ':' || letter == ' '; });
    if (letters.empty()) {
        return;
    }
    if (const size_t bad = letters.find_first_not_of(modifier_letters); bad != std::string::npos) {
        throw syntax_error("{} has the unknown modifier {}; the modifiers are u, k, h, G, H, I, D, "
                           "e, p, P, S, W and b",
                           quote(event.name), quote(letters.substr(bad, 1)));
    }
    if (has(letters, 'R')) {
        throw Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                    "{} has the modifier 'R', for retirement latencies, which perf gets by running "
                    "perf record; stream the event with its weight instead",
                    quote(event.name));
    }
    if (has(own, 'W')) {
        throw syntax_error("{} has the modifier 'W', which is for a group; put it after the '}}'",
                           quote(event.name));
    }
    if (!leads && letters.find_first_of(for_leaders) != std::string::npos) {
        throw syntax_error("{} is pinned or exclusive but does not lead its group; put the "
                           "modifier after the group's '}}'",
                           quote(event.name));
    }
    if (std::ranges::count(letters, 'p') > most_precise) {
        throw syntax_error("{} asks for more precision than there is; ppp is the most",
                           quote(event.name));
    }
    for (Encoding &encoding : event.encodings) {
        apply_letters(encoding.attr, letters);
    }
    // `b` asks perf to share its counters through BPF, which changes no count.
    event.is_most_precise = has(letters, 'P');
    event.is_weak = has(letters, 'W');
    event.sample_with |= has(letters, 'S') ? PERF_SAMPLE_READ : 0;
    event.mode_is_set |= letters.find_first_of("ukh") != std::string::npos;
    // As in perf, a name does not show how its group is scheduled.
    std::erase(letters, 'W');
    event.name += (letters.empty() || event.name.ends_with('/') ? "" : ":") + letters;
}

} // namespace perfattach
