// SPDX-License-Identifier: MIT
#include "events/terms.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace perfattach {
namespace {

constexpr uint64_t last_bit = 63;

__u64 *config_field(perf_event_attr &attr, std::string_view name) {
    if (name == "config") {
        return &attr.config;
    }
    if (name == "config1") {
        return &attr.config1;
    }
    return name == "config2" ? &attr.config2 : nullptr;
}

class TermList {
public:
    TermList(const Pmu *pmu, perf_event_attr &attr, Event &event)
        : pmu_(pmu), attr_(attr), event_(event) {}

    void apply(std::string_view terms) {
        // A named event is applied first wherever it appears, so that other terms can override it.
        std::vector<std::string_view> plain;
        for (const std::string_view term : split(terms, ',')) {
            if (!term.empty() && !apply_named_event(term)) {
                plain.push_back(term);
            }
        }
        for (const std::string_view term : plain) {
            apply_term(term);
        }
        if (!parameters_.empty()) {
            throw syntax_error("it needs a value for {}; add it as {}=VALUE",
                               quote(parameters_.front()), parameters_.front());
        }
    }

private:
    bool apply_named_event(std::string_view term) {
        const auto named = pmu_ && !cut(term, '=').found ? pmu_->event(term) : std::nullopt;
        if (!named) {
            return false;
        }
        event_.unit = named->unit;
        event_.scale = named->scale;
        event_.is_level = named->is_level;
        for (const std::string_view inner : split(named->terms, ',')) {
            if (inner.ends_with("=?")) {
                parameters_.emplace_back(cut(inner, '=').before);
            } else if (!inner.empty()) {
                apply_term(inner);
            }
        }
        return true;
    }

    void apply_term(std::string_view term) {
        const Halves halves = cut(term, '=');
        const std::string_view key = trim(halves.before);
        const std::string_view text = trim(halves.after);
        if (key == "name" && !text.empty()) {
            event_.name = text;
            return;
        }
        const auto value = halves.found ? parse_number(text) : 1;
        if (!value) {
            throw syntax_error("the value of {} is not a decimal or 0x number", quote(term));
        }
        std::erase(parameters_, key);
        if (key == "period" || key == "freq") {
            attr_.freq = key == "freq" && *value != 0;
            attr_.sample_period = *value;
        } else if (__u64 *field = config_field(attr_, key)) {
            *field = *value;
        } else {
            apply_format(key, *value);
        }
    }

    void apply_format(std::string_view key, uint64_t value) {
        const auto format = pmu_ ? pmu_->format(key) : std::nullopt;
        if (!format) {
            throw unknown(key);
        }
        try {
            set_format_bits(attr_, *format, value);
        } catch (const Error &error) {
            throw error.within("term " + quote(key));
        }
    }

    Error unknown(std::string_view key) const {
        std::vector<std::string> known = {"config", "config1", "config2", "period", "freq", "name"};
        if (pmu_) {
            std::ranges::copy(pmu_->terms(), std::back_inserter(known));
            std::ranges::copy(pmu_->event_names(), std::back_inserter(known));
        }
        return {ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "it has no event or term {}{}", quote(key),
                suggest(key, known)};
    }

    const Pmu *pmu_;
    perf_event_attr &attr_;
    Event &event_;
    std::vector<std::string> parameters_; // terms that a named event leaves to the caller
};

} // namespace

void set_format_bits(perf_event_attr &attr, std::string_view format, uint64_t value) {
    const auto unreadable = [&] {
        return Error(EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                     "its sysfs format {} is not one that this library knows", quote(format));
    };
    const Halves halves = cut(format, ':');
    __u64 *field = config_field(attr, halves.before);
    if (!field) {
        throw unreadable();
    }
    uint64_t rest = value;
    size_t width = 0;
    for (const std::string_view range : split(halves.after, ',')) {
        const Halves ends = cut(range, '-');
        const auto low = parse_digits(ends.before, 10);
        const auto high = ends.found ? parse_digits(ends.after, 10) : low;
        if (!low || !high || *low > *high || *high > last_bit) {
            throw unreadable();
        }
        for (uint64_t bit = *low; bit <= *high; bit++, width++, rest >>= 1) {
            *field = (*field & ~(uint64_t{1} << bit)) | (rest & 1) << bit;
        }
    }
    if (rest != 0) {
        throw syntax_error("{:#x} is too large for its {} bits", value, width);
    }
}

void apply_terms(std::string_view terms, const Pmu *pmu, perf_event_attr &attr, Event &event) {
    TermList(pmu, attr, event).apply(terms);
}

} // namespace perfattach
