// SPDX-License-Identifier: MIT
#include "events/modifiers.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr std::string_view modifier_letters = "ukhGHIDep";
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
}

} // namespace

Modified split_modifiers(std::string_view text, size_t fields) {
    const size_t colon = text.rfind(':');
    if (static_cast<size_t>(std::ranges::count(text, ':')) < fields ||
        text.find_first_not_of(modifier_letters, colon + 1) != std::string_view::npos) {
        return {text, {}};
    }
    return {text.substr(0, colon), text.substr(colon + 1)};
}

void apply_modifiers(Event &event, std::string_view own, std::string_view group, bool leads) {
    std::string letters(own);
    for (const char letter : group) {
        if (!has(own, letter) && (leads || !has(for_leaders, letter))) {
            letters += letter;
        }
    }
    std::erase_if(letters, [](char letter) { return letter == ':' || letter == ' '; });
    if (letters.empty()) {
        return;
    }
    if (const size_t bad = letters.find_first_not_of(modifier_letters); bad != std::string::npos) {
        throw syntax_error("{} has the unknown modifier {}; the modifiers are u, k, h, G, H, I, D, "
                           "e and p",
                           quote(event.name), quote(letters.substr(bad, 1)));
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
    event.mode_is_set |= letters.find_first_of("ukh") != std::string::npos;
    event.name += (event.name.ends_with('/') ? "" : ":") + letters;
}

} // namespace perfattach
