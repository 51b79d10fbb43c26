// SPDX-License-Identifier: MIT
#include "events/syntax.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr std::string_view punctuation = ",{}";

class Splitter {
public:
    explicit Splitter(std::string_view text) : text_(text) {}

    std::vector<WrittenGroup> groups() {
        std::vector<WrittenGroup> groups;
        do {
            groups.push_back(accept('{') ? braced_group() : WrittenGroup{{event()}});
        } while (accept(','));
        if (at_ < text_.size()) {
            throw fault(text_[at_] == '}' ? "this '}' closes no group"
                                          : "a comma is missing before this '{'");
        }
        return groups;
    }

private:
    Error fault(std::string_view cause) const {
        return syntax_error("bad event string {} at column {}: {}", quote(text_), at_ + 1, cause);
    }

    bool accept(char mark) {
        const size_t next = text_.find_first_not_of(whitespace, at_);
        if (next == std::string_view::npos || text_[next] != mark) {
            return false;
        }
        at_ = next + 1;
        return true;
    }

    // Up to the first punctuation at or after `from`.
    std::string_view take(size_t from) {
        const size_t start = at_;
        at_ = std::min(text_.find_first_of(punctuation, from), text_.size());
        return trim(text_.substr(start, at_ - start));
    }

    std::string_view event() {
        const size_t start = at_;
        std::string_view event = take(at_);
        if (has_terms(event)) {
            // Commas between the slashes separate terms.
            at_ = start;
            const size_t closing = text_.find('/', text_.find('/', start) + 1);
            if (closing == std::string_view::npos) {
                throw fault("the closing '/' is missing; write PMU events as 'pmu/event/'");
            }
            event = take(closing);
        }
        if (event.empty()) {
            throw fault(text_.substr(at_).starts_with('{') ? "groups cannot be nested"
                                                           : "an event is missing here");
        }
        return event;
    }

    WrittenGroup braced_group() {
        WrittenGroup group{.braced = true};
        do {
            group.events.push_back(event());
        } while (accept(','));
        if (!accept('}')) {
            throw fault("the group's closing '}' is missing");
        }
        const std::string_view tail = take(at_);
        if (!tail.empty() && !tail.starts_with(':')) {
            throw fault("only a comma, or ':' and modifiers, can follow '}'");
        }
        group.modifiers = trim(cut(tail, ':').after);
        return group;
    }

    std::string_view text_;
    size_t at_ = 0;
};

} // namespace

std::vector<WrittenGroup> split_event_string(std::string_view text) {
    if (trim(text).empty()) {
        throw syntax_error("the event string is empty; name an event, such as 'cpu-clock'");
    }
    return Splitter(text).groups();
}

bool has_terms(std::string_view event) {
    return event.find('/') < event.find(':');
}

} // namespace perfattach
