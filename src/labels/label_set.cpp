// SPDX-License-Identifier: MIT
#include "labels/label_set.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <deque>

namespace perfattach {
namespace {

std::string percent_decoded(std::string_view text) {
    std::string decoded;
    for (size_t at = 0; at < text.size(); at++) {
        if (text[at] != '%') {
            decoded += text[at];
            continue;
        }
        const auto byte =
            at + 2 < text.size() ? parse_digits(text.substr(at + 1, 2), 16) : std::nullopt;
        if (!byte) {
            throw syntax_error("{} has a % without two hexadecimal digits; write it as %25",
                               quote(text));
        }
        decoded += static_cast<char>(*byte);
        at += 2;
    }
    return decoded;
}

} // namespace

LabelSet::LabelSet(std::vector<Label> labels) {
    // Two keys may differ only in bytes that are not printable, so those are replaced first.
    std::vector<std::unique_ptr<std::string>> replaced;
    std::vector<Label> sorted;
    size_t bytes = 0;
    for (Label &label : labels) {
        for (std::string_view *text : {&label.first, &label.second}) {
            if (!is_printable(*text)) {
                *text = *replaced.emplace_back(std::make_unique<std::string>(printable(*text)));
            }
            bytes += text->size() + 1;
        }
    }
    sorted.reserve(labels.size());
    for (const Label &label : labels) {
        const auto at = std::ranges::lower_bound(sorted, label.first, {}, &Label::first);
        if (at != sorted.end() && at->first == label.first) {
            *at = label;
        } else if (!label.first.empty()) {
            sorted.insert(at, label);
        }
    }
    text_.reserve(bytes);
    for (const auto &[key, value] : sorted) {
        text_.append(key).append(1, '\0').append(value).append(1, '\0');
    }
}

LabelSet LabelSet::parse(std::string_view text) {
    std::deque<std::string> decoded;
    std::vector<Label> labels;
    for (const std::string_view piece : split(text, ',')) {
        const auto [key, value, has_value] = cut(piece, '=');
        if (piece.empty()) {
            continue;
        }
        if (!has_value || trim(key).empty()) {
            throw syntax_error("{} is not KEY=VALUE", quote(piece));
        }
        const std::string &own_key = decoded.emplace_back(percent_decoded(trim(key)));
        labels.emplace_back(own_key, decoded.emplace_back(percent_decoded(trim(value))));
    }
    return LabelSet(std::move(labels));
}

std::vector<LabelSet::Label> LabelSet::labels() const {
    std::vector<Label> labels;
    for (std::string_view rest = text_; !rest.empty();) {
        const Halves key = cut(rest, '\0');
        const Halves value = cut(key.after, '\0');
        labels.emplace_back(key.before, value.before);
        rest = value.after;
    }
    return labels;
}

LabelSet LabelSet::with(const LabelSet &other) const {
    std::vector<Label> both = labels();
    std::ranges::copy(other.labels(), std::back_inserter(both));
    return LabelSet(std::move(both));
}

} // namespace perfattach
