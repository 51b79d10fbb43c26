// SPDX-License-Identifier: MIT
#include "unit/harness.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace unit {
namespace {

uint64_t seed;

std::vector<CMUnitTest> &tests() {
    static std::vector<CMUnitTest> all;
    return all;
}

// cmocka fails a test by longjmp, which must not leave a handler.
void run_body(void **body) {
    std::string escaped;
    try {
        reinterpret_cast<void (*)()>(*body)();
    } catch (const std::exception &error) {
        escaped = fmt::format("exception: {}", error.what());
    }
    assert_text(escaped, "");
}

} // namespace

bool add_test(const char *name, void (*body)()) noexcept {
    tests().push_back(
        {.name = name, .test_func = run_body, .initial_state = reinterpret_cast<void *>(body)});
    return true;
}

std::string refusal_mismatch(const std::function<void()> &action, perfattach_reason reason,
                             std::string_view words) {
    try {
        action();
    } catch (const perfattach::Error &error) {
        const std::string_view message = error.what();
        if (error.reason() == reason && message.find(words) != std::string_view::npos) {
            return "";
        }
        return fmt::format("refused with reason {}: {}", static_cast<int>(error.reason()), message);
    }
    return "not refused";
}

Random::Random() : state_(seed) {}

// SplitMix64
uint64_t Random::bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

uint64_t Random::number() {
    const uint64_t shift = below(64);
    if (one_in(8)) {
        return UINT64_MAX - below(3);
    }
    return one_in(4) ? (uint64_t{1} << shift) - 1 + below(3) : bits() >> shift;
}

Folder::Folder() : root_(std::filesystem::temp_directory_path() / "perfattach-unit-XXXXXX") {
    assert_non_null(mkdtemp(root_.data()));
}

Folder::~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
}

std::string Folder::path(std::string_view name) const {
    return fmt::format("{}/{}", root_, name);
}

void Folder::write(std::string_view name, std::string_view content) const {
    const std::filesystem::path file = path(name);
    std::filesystem::create_directories(file.parent_path());
    const perfattach::Fd fd(creat(file.c_str(), 0644));
    assert_int_equal(::write(fd.get(), content.data(), content.size()), content.size());
}

} // namespace unit

int main() {
    const char *given = getenv("TEST_SEED");
    if (given) {
        const auto number = perfattach::parse_number(given);
        if (!number) {
            print_error("TEST_SEED is not a number\n");
            return EXIT_FAILURE;
        }
        unit::seed = *number;
    } else if (getentropy(&unit::seed, sizeof unit::seed) != 0) {
        return EXIT_FAILURE;
    }
    print_message("TEST_SEED=%s\n", std::to_string(unit::seed).c_str());
    cmocka_set_test_filter(getenv("TEST_FILTER"));
    const std::vector<CMUnitTest> &tests = unit::tests();
    return _cmocka_run_group_tests("unit", tests.data(), tests.size(), nullptr, nullptr) != 0;
}
