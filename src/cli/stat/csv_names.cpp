// SPDX-License-Identifier: MIT
#include "cli/stat/csv_names.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"

#include <linux/perf_event.h>

namespace perfattach::cli {
namespace {

bool stands_for_several(std::string_view word) {
    return word.starts_with('@') || has_wildcards(word);
}

// The library respells only generic events. A word with terms may have given a name of its own.
bool was_respelled(const perf_set_event &event, std::string_view word) {
    return (event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_SOFTWARE ||
            event.type == PERF_TYPE_HW_CACHE) &&
           word.find('/') == std::string_view::npos;
}

} // namespace

std::vector<std::string> names_as_typed(std::span<const perf_set_event> events, size_t first,
                                        std::string_view typed) {
    std::vector<std::string> names;
    std::ranges::transform(events, std::back_inserter(names), &perf_set_event::name);
    if (typed.empty()) {
        return names;
    }
    std::vector<std::string_view> words;
    for (const WrittenGroup &group : split_event_string(typed)) {
        std::ranges::transform(group.events, std::back_inserter(words), trim);
    }
    const size_t opened = events.size() - first;
    if (std::ranges::any_of(words, stands_for_several) ? opened < words.size()
                                                       : opened != words.size()) {
        return names;
    }
    const auto match = [&](size_t event, std::string_view word) {
        if (was_respelled(events[event], word)) {
            names[event] = word;
        }
    };
    // Only the words before the first preset or pattern, and after the last, have known indices.
    for (size_t i = 0; i < words.size() && !stands_for_several(words[i]); ++i) {
        match(first + i, words[i]);
    }
    for (size_t i = 1; i <= words.size() && !stands_for_several(words[words.size() - i]); ++i) {
        match(events.size() - i, words[words.size() - i]);
    }
    return names;
}

} // namespace perfattach::cli
