// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace perfattach {

// Keys with their values, as printable text. It never changes.
class LabelSet {
public:
    using Label = std::pair<std::string_view, std::string_view>;

    LabelSet() = default;
    // Leaves out empty keys. Of two labels with the same key, it keeps the later.
    explicit LabelSet(std::vector<Label> labels);

    // Parses the syntax of OTEL_RESOURCE_ATTRIBUTES: "key=value,key=percent%2Cencoded".
    static LabelSet parse(std::string_view text);

    bool empty() const { return text_.empty(); }
    size_t bytes() const { return text_.size(); }
    // In the order of their keys. A NUL follows each view.
    std::vector<Label> labels() const;
    // Those of `other` replace its own with the same keys.
    LabelSet with(const LabelSet &other) const;

    auto operator<=>(const LabelSet &) const = default;
    struct Hash {
        size_t operator()(const LabelSet &set) const { return std::hash<std::string>()(set.text_); }
    };

private:
    std::string text_; // keys and values in turn, each with a NUL
};

// Why a sample may lack its labels. Each is a constant, and is identified by its address.
struct LabelLoss {
    int code;
    perfattach_reason reason;
    const char *cause;
};

// What the sampled program says about a sample.
struct Annotations {
    LabelSet labels;
    const LabelLoss *loss = nullptr;
    std::shared_ptr<const LabelSet> resource; // its process's OpenTelemetry attributes
};

} // namespace perfattach
