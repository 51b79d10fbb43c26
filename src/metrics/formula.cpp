// SPDX-License-Identifier: MIT
#include "metrics/formula.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <cmath>

namespace perfattach {
namespace {

// A metric that names others has their steps too, so a short list could otherwise grow without end.
constexpr size_t most_steps = 1024;
constexpr int deepest_nesting = 32;

constexpr std::string_view digits = "0123456789";

bool starts_a_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

bool is_in_a_name(char c) {
    return starts_a_name(c) || (c >= '0' && c <= '9') || c == '.' || c == ':';
}

} // namespace

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
class Formula::Parser {
public:
    Parser(std::string_view text, const Lookup &metric_called, Formula &formula)
        : rest_(trim(text)), metric_called_(metric_called), formula_(formula) {}

    void parse() {
        sum();
        if (!rest_.empty()) {
            throw expected("+, -, * or /");
        }
    }

private:
    void sum() {
        product();
        for (char sign = 0; (sign = take("+-")) != 0;) {
            product();
            formula_.push({sign == '+' ? Operation::add : Operation::subtract});
        }
    }

    void product() {
        factor();
        for (char sign = 0; (sign = take("*/")) != 0;) {
            factor();
            formula_.push({sign == '*' ? Operation::times : Operation::over});
        }
    }

    void factor() {
        if (++depth_ > deepest_nesting) {
            throw Error(E2BIG, PERFATTACH_REASON_LIMIT, "it nests deeper than the limit of {}",
                        deepest_nesting);
        }
        const char first = rest_.empty() ? '\0' : rest_.front();
        if (take("-") != 0) {
            formula_.push({Operation::number});
            factor();
            formula_.push({Operation::subtract});
        } else if (take("(") != 0) {
            sum();
            require(")");
        } else if (first == '\'' || first == '"') {
            quoted_event();
        } else if (starts_a_name(first)) {
            name();
        } else {
            number();
        }
        depth_--;
    }

    void quoted_event() {
        const size_t end = rest_.find(rest_.front(), 1);
        if (end == std::string_view::npos) {
            throw syntax_error("the quote before {} is not closed", quote(rest_.substr(1)));
        }
        formula_.push_event(std::string(trim(rest_.substr(1, end - 1))));
        skip(end + 1);
    }

    // A hyphen within a name is part of it. perf's formulas write it as "\-".
    void name() {
        std::string word;
        size_t at = 0;
        for (; at < rest_.size(); at++) {
            const size_t escape = rest_.substr(at).starts_with("\\-") ? 1 : 0;
            const bool is_hyphen = rest_[at + escape] == '-' && at + escape + 1 < rest_.size() &&
                                   is_in_a_name(rest_[at + escape + 1]);
            if (!is_hyphen && !is_in_a_name(rest_[at])) {
                break;
            }
            word += rest_[at += escape];
        }
        skip(at);
        if ((word == "min" || word == "max") && take("(") != 0) {
            sum();
            require(",");
            sum();
            require(")");
            formula_.push({word == "min" ? Operation::min : Operation::max});
        } else if (word == "duration_time") {
            formula_.push({Operation::duration});
        } else if (const std::optional<Formula> other = metric_called_(word)) {
            for (const Step &step : other->steps_) {
                step.operation == Operation::event ? formula_.push_event(other->events_[step.event])
                                                   : formula_.push(step);
            }
        } else {
            formula_.push_event(word);
        }
    }

    void number() {
        const auto end_of = [&](std::string_view letters, size_t from) {
            return std::min(rest_.find_first_not_of(letters, from), rest_.size());
        };
        size_t end = end_of(digits, 0);
        end = rest_.substr(end).starts_with('.') ? end_of(digits, end + 1) : end;
        if (end > 0 && end + 1 < rest_.size() && (rest_[end] == 'e' || rest_[end] == 'E')) {
            const size_t exponent = end + (rest_[end + 1] == '-' || rest_[end + 1] == '+' ? 2 : 1);
            end = end_of(digits, exponent) > exponent ? end_of(digits, exponent) : end;
        }
        const std::optional<double> value = parse_real(std::string(rest_.substr(0, end)));
        if (!value) {
            throw expected("an event or a number");
        }
        formula_.push({Operation::number, 0, *value});
        skip(end);
    }

    void skip(size_t length) { rest_ = trim(rest_.substr(length)); }

    // Returns the next character if it is one of these, and otherwise 0.
    char take(std::string_view characters) {
        if (rest_.empty() || characters.find(rest_.front()) == std::string_view::npos) {
            return 0;
        }
        const char taken = rest_.front();
        skip(1);
        return taken;
    }

    void require(std::string_view character) {
        if (take(character) == 0) {
            throw expected(quote(character));
        }
    }

    Error expected(std::string_view what) const {
        return syntax_error(
            "{} is missing {}{}", what, rest_.empty() ? "at the end" : "before " + quote(rest_),
            rest_.starts_with('=') ? "; put an event that has terms in quotes" : "");
    }

    std::string_view rest_;
    const Lookup &metric_called_;
    Formula &formula_;
    int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

Formula::Formula(std::string_view text, const Lookup &metric_called) {
    Parser(text, metric_called, *this).parse();
}

void Formula::push(Step step) {
    if (steps_.size() == most_steps) {
        throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                    "it has more operands and operators than the limit of {}", most_steps);
    }
    steps_.push_back(step);
}

void Formula::push_event(const std::string &name) {
    const size_t index = std::ranges::find(events_, name) - events_.begin();
    if (index == events_.size()) {
        events_.push_back(name);
    }
    push({Operation::event, index});
}

bool Formula::needs_duration() const {
    return std::ranges::count(steps_, Operation::duration, &Step::operation) != 0;
}

double Formula::apply(Operation operation, double left, double right) {
    switch (operation) {
    case Operation::add:
        return left + right;
    case Operation::subtract:
        return left - right;
    case Operation::times:
        return left * right;
    case Operation::over:
        return right != 0 ? left / right : NAN;
    case Operation::min:
        return std::min(left, right);
    default:
        return std::max(left, right);
    }
}

std::optional<double> Formula::evaluate(std::span<const double> values, double seconds) const {
    std::vector<double> stack;
    for (const auto &[operation, event, number] : steps_) {
        if (operation <= Operation::duration) {
            stack.push_back(operation == Operation::number  ? number
                            : operation == Operation::event ? values[event]
                                                            : seconds);
        } else {
            const double right = stack.back();
            stack.pop_back();
            stack.back() = apply(operation, stack.back(), right);
        }
        if (!std::isfinite(stack.back())) {
            return std::nullopt;
        }
    }
    return stack.back();
}

std::vector<std::string_view> split_formulas(std::string_view list) {
    std::vector<std::string_view> pieces;
    size_t start = 0;
    int depth = 0;
    char open_quote = 0;
    for (size_t at = 0; at < list.size(); at++) {
        const char c = list[at];
        if (open_quote != 0) {
            open_quote = c == open_quote ? '\0' : open_quote;
        } else if (c == '\'' || c == '"') {
            open_quote = c;
        } else if (c == '(' || c == ')') {
            depth += c == '(' ? 1 : -1;
        } else if (c == ',' && depth <= 0) {
            pieces.push_back(trim(list.substr(start, at - start)));
            start = at + 1;
        }
    }
    pieces.push_back(trim(list.substr(start)));
    return pieces;
}

} // namespace perfattach
