// SPDX-License-Identifier: MIT
// cmocka for C++: tests that register themselves, seeded randomness and folders of fixtures.
#pragma once

#include "base/error.hpp"

#include <csetjmp>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <string>

extern "C" {
#include <cmocka.h>
}
#undef fail // the standard streams have a member of this name
#undef stop // and sets of this

// Defines a test, which main() runs. An exception that escapes fails it.
#define TEST(name)                                                                                 \
    static void name();                                                                            \
    static const bool name##_added = unit::add_test(#name, name);                                  \
    static void name()

#define assert_text(actual, expected)                                                              \
    assert_string_equal(std::string(actual).c_str(), std::string(expected).c_str())

// The statement must throw an Error with this reason, whose message holds these words.
#define assert_refused(statement, reason, words)                                                   \
    assert_text(unit::refusal_mismatch([&] { statement; }, PERFATTACH_REASON_##reason, words), "")

namespace unit {

bool add_test(const char *name, void (*body)()) noexcept;

std::string refusal_mismatch(const std::function<void()> &action, perfattach_reason reason,
                             std::string_view words);

// Numbers that follow from the seed that main() prints, the same on every platform.
class Random {
public:
    Random();

    uint64_t bits();
    uint64_t below(uint64_t limit) { return bits() % limit; }
    bool one_in(uint64_t cases) { return below(cases) == 0; }
    // Of any magnitude, and often next to a power of two or to the largest there is.
    uint64_t number();

    template <typename Choices>
    const auto &pick(const Choices &choices) {
        return choices[below(std::size(choices))];
    }

private:
    uint64_t state_;
};

// A temporary folder, removed with all that is in it.
class Folder {
public:
    Folder();
    Folder(const Folder &) = delete;
    ~Folder();

    std::string path(std::string_view name) const;
    // Makes or replaces a file, and the folders that lead to it.
    void write(std::string_view name, std::string_view content) const;

private:
    std::string root_;
};

} // namespace unit
