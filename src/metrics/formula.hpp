// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perfattach {

// Arithmetic over events, as docs/metrics.md describes it.
class Formula {
public:
    // Returns the formula of the metric with this name, or nullopt if there is no such metric.
    using Lookup = std::function<std::optional<Formula>(std::string_view name)>;

    Formula() = default;
    Formula(std::string_view text, const Lookup &metric_called);

    // Each once, in the order written.
    const std::vector<std::string> &events() const { return events_; }
    bool needs_duration() const;

    // Takes a value for each of events(). Returns nullopt if it divides by zero or overflows.
    std::optional<double> evaluate(std::span<const double> values, double seconds) const;

private:
    class Parser;

    enum class Operation : uint8_t {
        number,
        event,
        duration,
        add,
        subtract,
        times,
        over,
        min,
        max
    };
    struct Step {
        Operation operation;
        size_t event = 0;
        double number = 0;
    };

    static double apply(Operation operation, double left, double right);
    void push(Step step);
    void push_event(const std::string &name);

    std::vector<Step> steps_; // in postfix order
    std::vector<std::string> events_;
};

// Splits at the commas that are outside quotes and parentheses, and trims the pieces.
std::vector<std::string_view> split_formulas(std::string_view list);

} // namespace perfattach
