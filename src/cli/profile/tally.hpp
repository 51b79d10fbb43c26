// SPDX-License-Identifier: MIT
#pragma once

#include "cli/profile/view.hpp"

#include <functional>
#include <optional>
#include <unordered_map>

// Sums of a profile's values, by function or by something else.
namespace perfattach::cli {

struct Grouping {
    enum class By : uint8_t { function, line, kind, library, process, thread, cgroup, label };

    // From the text of --by.
    static Grouping parse(const std::optional<std::string> &text);

    // Whether a stack has several, so that there is a total besides what is a row's own.
    bool is_of_frames() const { return by <= By::library; }
    std::string heading() const;

    By by = By::function;
    std::string label;
    // For comparing runs, whose files and ids may differ.
    bool by_name_only = false;
};

// What a row is of.
struct Part {
    std::string name;
    std::string place; // a function's file, a line's function, an id, or ""
    bool is_known = true;
};

// A stack's frames, leaf first, or the one part that it belongs to.
std::vector<Part> parts_of(const ProfileView &profile, uint32_t stack, const Grouping &grouping);

class Tally {
public:
    struct Row : Part {
        // By value type.
        std::vector<uint64_t> self;
        std::vector<uint64_t> total;
        size_t last_stack = 0;
    };

    Tally() = default;
    Tally(const ProfileView &profile, const Grouping &grouping,
          const std::function<bool(const perfattach_stack &)> &is_wanted = {});

    // The first part gets the values as its own. A part that repeats, as in recursion, counts once.
    void add(std::vector<Part> parts, const std::vector<uint64_t> &values);

    std::vector<Row> rows;

private:
    std::unordered_map<std::string, size_t> indices_;
    size_t stacks_ = 0;
};

} // namespace perfattach::cli
