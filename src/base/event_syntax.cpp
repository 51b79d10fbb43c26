// SPDX-License-Identifier: MIT
#include "base/event_syntax.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <utility>

#include <algorithm>

namespace perfattach {
namespace {

constexpr std::string_view punctuation = ",{}";
constexpr size_t nowhere = std::string_view::npos;

bool is_quote(char letter) {
    return letter == '\'' || letter == '"';
}

// Most events are one such word, which needs none of the checks below.
bool is_in_word(char letter) {
    return (letter >= 'a' && letter <= 'z') || letter == '-';
}

// The position of the quote that closes the one at `at`, or the end of the text.
size_t closing_quote(std::string_view text, size_t at) {
    const char mark = text[at];
    at = text.find(mark, at + 1);
    while (at < text.size() - 1 && text[at + 1] == mark) {
        at = text.find(mark, at + 2);
    }
    return std::min(at, text.size());
}

std::string in_single_quotes(std::string_view text) {
    std::string quoted = "'";
    for (const char letter : text) {
        quoted.append(letter == '\'' ? 2 : 1, letter);
    }
    return quoted + "'";
}

// Follows the brackets in a function's name, such as "f<int, long>" or "main::{{closure}}".
class Nesting {
public:
    bool is_inside() const { return depth_ > 0; }

    // Returns whether the character at `at` is a bracket or lies within some.
    bool step(std::string_view text, size_t at) {
        const char letter = text[at];
        const size_t word_end = text.find_last_not_of("<>=-", at) + 1;
        if ((letter == '<' || letter == '>') && text.substr(0, word_end).ends_with("operator")) {
            return is_inside();
        }
        const bool closes = std::string_view(">)]}").find(letter) != nowhere && depth_ > 0 &&
                            !text.substr(0, at + 1).ends_with("->");
        depth_ += std::string_view("<([{").find(letter) != nowhere ? 1 : closes ? -1 : 0;
        return closes || is_inside();
    }

private:
    int depth_ = 0;
};

// Where the first event of a text ends, and its slashes.
struct EventExtent {
    size_t end = 0;
    size_t opening = nowhere;
    size_t closing = nowhere;
};

// A slash may also come before a breakpoint's length, or be part of a path or a Go function's name.
bool opens_terms(std::string_view kind, bool is_in_file, size_t colons, std::string_view rest) {
    if (is_in_file) {
        const size_t key = rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_");
        return colons >= 2 && key != 0 && key != nowhere && rest[key] == '=';
    }
    return kind != "mem" || colons == 0 || rest.find_first_of("0123456789") != 0;
}

EventExtent measure_event(std::string_view text) {
    const size_t word = std::ranges::find_if_not(text, is_in_word) - text.begin();
    if (word == text.size() || punctuation.find(text[word]) != nowhere) {
        return {word};
    }
    const std::string kind = lower(trim(text.substr(0, text.find_first_of(":/,{}", word))));
    const bool is_in_file = kind == "uprobe" || kind == "uretprobe" || kind == "usdt";
    EventExtent found;
    Nesting nesting;
    size_t colons = 0;
    char previous = 0;
    for (size_t &at = found.end; at < text.size(); at++) {
        const char letter = text[at];
        const bool has_no_terms = found.opening == nowhere;
        const bool is_in_terms = !has_no_terms && found.closing == nowhere;
        if (is_quote(letter) && previous == (is_in_terms ? '=' : ':')) {
            at = std::min(closing_quote(text, at), text.size() - 1);
        } else if (is_in_terms) {
            found.closing = letter == '/' ? at : nowhere;
        } else if (is_in_file && colons >= 2 && has_no_terms && nesting.step(text, at)) {
            continue;
        } else if (punctuation.find(letter) != nowhere) {
            break;
        } else if (letter == '/' && has_no_terms &&
                   opens_terms(kind, is_in_file && colons > 0, colons, text.substr(at + 1))) {
            found.opening = at;
        }
        colons += letter == ':' ? 1 : 0;
        previous = whitespace.find(letter) == nowhere ? letter : previous;
    }
    return found;
}

class Splitter {
public:
    explicit Splitter(std::string_view text) : text_(text) {}

    std::vector<WrittenGroup> groups() {
        std::vector<WrittenGroup> groups;
        do {
            const std::string_view name = group_name();
            groups.push_back(accept('{') ? braced_group(name) : WrittenGroup{{event()}});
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

    std::string_view take(size_t length) {
        return trim(text_.substr(std::exchange(at_, at_ + length), length));
    }

    std::string_view group_name() {
        const std::string_view rest = text_.substr(at_);
        const size_t end = rest.find_first_of(",{}:/@");
        return end != nowhere && rest[end] == '{' ? take(end) : "";
    }

    std::string_view event() {
        const EventExtent extent = measure_event(text_.substr(at_));
        if (extent.opening != nowhere && extent.closing == nowhere) {
            throw fault("the closing '/' is missing; write PMU events as 'pmu/event/'");
        }
        const std::string_view event = take(extent.end);
        if (event.empty()) {
            throw fault(text_.substr(at_).starts_with('{') ? "groups cannot be nested"
                                                           : "an event is missing here");
        }
        return event;
    }

    WrittenGroup braced_group(std::string_view name) {
        WrittenGroup group{.braced = true, .name = name};
        constexpr size_t usual_most = 8;
        group.events.reserve(usual_most);
        do {
            group.events.push_back(event());
        } while (accept(','));
        if (!accept('}')) {
            throw fault("the group's closing '}' is missing");
        }
        const std::string_view tail =
            take(std::min(text_.find_first_of(punctuation, at_), text_.size()) - at_);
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

WrittenEvent split_event(std::string_view text) {
    const EventExtent extent = measure_event(text);
    if (extent.closing == nowhere) {
        return {text};
    }
    return {trim(text.substr(0, extent.opening)),
            text.substr(extent.opening + 1, extent.closing - extent.opening - 1),
            text.substr(extent.closing + 1)};
}

std::vector<std::string_view> split_terms(std::string_view terms) {
    std::vector<std::string_view> pieces;
    size_t start = 0;
    for (size_t at = 0; at < terms.size(); at++) {
        if (is_quote(terms[at])) {
            at = closing_quote(terms, at);
        } else if (terms[at] == ',') {
            pieces.push_back(trim(terms.substr(start, at - start)));
            start = at + 1;
        }
    }
    pieces.push_back(trim(terms.substr(start)));
    return pieces;
}

size_t last_separator(std::string_view text) {
    size_t last = nowhere;
    Nesting nesting;
    for (size_t at = std::ranges::find_if_not(text, is_in_word) - text.begin(); at < text.size();
         at++) {
        if (is_quote(text[at]) && at == last + 1) {
            at = closing_quote(text, at);
        } else if (text.substr(at).starts_with("::")) {
            at++;
        } else if (!nesting.step(text, at) && text[at] == ':') {
            last = at;
        }
    }
    return last;
}

WrittenUsdt split_usdt(std::string_view text) {
    const size_t last = last_separator(text);
    const size_t first = last_separator(text.substr(0, last));
    if (first == std::string_view::npos) {
        return {};
    }
    return {text.substr(0, first), text.substr(first + 1, last - first - 1), text.substr(last + 1)};
}

std::string unquoted(std::string_view text) {
    if (text.size() < 2 || !is_quote(text.front()) || closing_quote(text, 0) != text.size() - 1) {
        return std::string(text);
    }
    std::string plain;
    for (size_t at = 1; at + 1 < text.size(); at += text[at] == text.front() ? 2 : 1) {
        plain += text[at];
    }
    return plain;
}

std::string as_field(std::string_view text) {
    const std::string probe = fmt::format("uprobe:x:{},", text);
    const EventExtent extent = measure_event(probe);
    const bool stands_alone = extent.end + 1 == probe.size() && extent.opening == nowhere &&
                              last_separator(text) == nowhere && trim(text) == text &&
                              text.find_first_of("+'\"") == nowhere;
    return stands_alone ? std::string(text) : in_single_quotes(text);
}

std::string with_term(std::string_view events, std::string_view key, std::string_view value) {
    const std::string term = fmt::format("{}={}", key, in_single_quotes(value));
    std::string result;
    size_t done = 0;
    for (const WrittenGroup &group : split_event_string(events)) {
        for (const std::string_view event : group.events) {
            const size_t start = event.data() - events.data();
            const WrittenEvent parts = split_event(event);
            result +=
                fmt::format("{}{}/{}{}{}/{}", events.substr(done, start - done), parts.head,
                            parts.terms.value_or(""), parts.terms ? "," : "", term, parts.tail);
            done = start + event.size();
        }
    }
    return result.append(events.substr(done));
}

} // namespace perfattach
