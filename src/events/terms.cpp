// SPDX-License-Identifier: MIT
#include "events/terms.hpp"

#include "base/event_syntax.hpp"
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
    if (name == "config2") {
        return &attr.config2;
    }
    return name == "config3" ? &config3_of(attr) : nullptr;
}

using Pair = std::pair<std::string_view, std::string_view>;

// perf's terms that have no meaning here, and what to do instead.
constexpr auto refused_terms = std::to_array<Pair>({
    {"inherit", "a set's scope says who inherits its events"},
    {"no-inherit", "a set's scope says who inherits its events"},
    {"overwrite", "a stream never overwrites its records"},
    {"stack-size", "a profiler's options say how much stack it copies"},
    {"nr", "stop the stream when it has given enough records"},
    {"metric-id", "use name="},
    {"cpu", "give the set a CPU list"},
    {"aux-output", "AUX buffers are not read"},
    {"aux-sample-size", "AUX buffers are not read"},
    {"aux-action", "AUX buffers are not read"},
});

Error refusal_of(std::string_view term, std::string_view why) {
    return {EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED, "perf's term {} is not taken: {}",
            quote(term), why};
}

uint64_t branch_type_of(std::string_view name) {
    constexpr auto types = std::to_array<std::pair<std::string_view, uint64_t>>({
        {"no", 0},
        {"any", PERF_SAMPLE_BRANCH_ANY},
        {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
        {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
        {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
        {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
        {"call", PERF_SAMPLE_BRANCH_CALL},
        {"cond", PERF_SAMPLE_BRANCH_COND},
        {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
        {"u", PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER},
        {"k", PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL},
    });
    for (const auto &[known, bits] : types) {
        if (known == name) {
            return bits;
        }
    }
    throw syntax_error(
        "branch_type is any, any_call, any_ret, ind_call, ind_jmp, call, cond, stack, "
        "u, k or no, not {}",
        quote(name));
}

class TermList {
public:
    TermList(const Pmu *pmu, perf_event_attr &attr, Event &event)
        : pmu_(pmu), attr_(attr), event_(event) {}

    void apply(std::string_view terms) {
        // A named event is applied first wherever it appears, so that other terms can override it.
        std::vector<std::string_view> plain;
        for (const std::string_view term : split_terms(terms)) {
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
        const std::string text = unquoted(trim(halves.after));
        if ((!text.empty() && apply_text(key, text)) || (!halves.found && apply_raw_code(key))) {
            return;
        }
        const auto *refused = std::ranges::find(refused_terms, key, &Pair::first);
        if (refused != refused_terms.end() && !(pmu_ && pmu_->format(key))) {
            throw refusal_of(key, refused->second);
        }
        if (key.starts_with('@')) {
            throw refusal_of(key, "a driver's own settings are not passed on");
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
        } else if (key == "percore") {
            event_.is_per_core = *value != 0;
        } else if (key == "max-stack") {
            attr_.sample_max_stack = std::min<uint64_t>(*value, UINT16_MAX);
        } else if (key == "time") {
            choose_sample_field(PERF_SAMPLE_TIME, *value != 0);
        } else if (key != "no-overwrite") {
            apply_format(key, *value);
        }
    }

    // Returns false unless the key takes a text.
    bool apply_text(std::string_view key, const std::string &text) {
        if (key == "name") {
            event_.name = text;
        } else if (key == "filter" && event_.is_tracing()) {
            event_.add_filter(text);
        } else if (key == "filter" && !(pmu_ && pmu_->format(key))) {
            throw syntax_error("only tracepoints and probes take a filter");
        } else if (key == "call-graph") {
            if (text != "fp" && text != "no") {
                throw refusal_of("call-graph=" + text, "use call-graph=fp, or a profiler");
            }
            choose_sample_field(PERF_SAMPLE_CALLCHAIN, text == "fp");
        } else if (key == "branch_type") {
            attr_.branch_sample_type = branch_type_of(text);
            choose_sample_field(PERF_SAMPLE_BRANCH_STACK, text != "no");
        } else {
            return false;
        }
        return true;
    }

    void choose_sample_field(uint64_t bit, bool is_wanted) {
        (is_wanted ? event_.sample_with : event_.sample_without) |= bit;
    }

    bool apply_raw_code(std::string_view term) {
        const auto code = pmu_ && !pmu_->format(term) ? parse_raw_code(term) : std::nullopt;
        attr_.config = code.value_or(attr_.config);
        return code.has_value();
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
        std::vector<std::string> known = {"config",  "config1",    "config2",   "config3",
                                          "period",  "freq",       "name",      "filter",
                                          "percore", "call-graph", "max-stack", "branch_type"};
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

std::optional<uint64_t> parse_raw_code(std::string_view text) {
    return text.starts_with('r') ? parse_digits(text.substr(text.starts_with("r0x") ? 3 : 1), 16)
                                 : std::nullopt;
}

void apply_terms(std::string_view terms, const Pmu *pmu, perf_event_attr &attr, Event &event) {
    TermList(pmu, attr, event).apply(terms);
}

} // namespace perfattach
