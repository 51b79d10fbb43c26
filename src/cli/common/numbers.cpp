// SPDX-License-Identifier: MIT
#include "cli/common/numbers.hpp"

#include "base/fd.hpp"
#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>

namespace perfattach::cli {
namespace {

using namespace std::chrono_literals;

// Returns the text after the number. If there is no number, `number` is unchanged.
std::string_view take_number(std::string_view text, uint64_t &number) {
    text = trim(text);
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    return trim(text.substr(parsed.ptr - text.data()));
}

// strtod() is safe here, as the command never leaves the C locale.
std::string_view take_number(std::string_view text, double &number) {
    text = trim(text);
    const std::string decimal(text.substr(0, text.find_first_not_of("0123456789.eE+-")));
    char *end = nullptr;
    const double value = std::strtod(decimal.c_str(), &end);
    number = end != decimal.c_str() ? value : number;
    return trim(text.substr(end - decimal.c_str()));
}

[[noreturn]] void refuse(std::string_view flag, std::string_view text, std::string_view wanted) {
    throw Failure(fmt::format("{} takes {}, not {}", flag, wanted, in_quotes(text)), exit_usage);
}

} // namespace

uint64_t parse_count(std::string_view flag, std::string_view text, uint64_t most) {
    uint64_t number = 0;
    if (!take_number(text, number).empty() || number == 0 || number > most) {
        refuse(flag, text, fmt::format("one whole number from 1 to {}", most));
    }
    return number;
}

std::vector<pid_t> parse_ids(std::string_view flag, std::string_view text) {
    const std::string wanted = fmt::format("ids from 1 to {}, with commas between", INT_MAX);
    std::string list(text);
    std::ranges::replace_if(
        list, [](char c) { return whitespace.find(c) != std::string_view::npos; }, ',');
    std::vector<pid_t> ids;
    for (const std::string &piece : nonempty_pieces(list, ',')) {
        uint64_t id = 0;
        if (!take_number(piece, id).empty() || id == 0 || id > INT_MAX) {
            refuse(flag, piece, wanted);
        }
        if (std::ranges::count(ids, static_cast<pid_t>(id)) == 0) {
            ids.push_back(static_cast<pid_t>(id));
        }
    }
    if (ids.empty()) {
        refuse(flag, text, wanted);
    }
    return ids;
}

uint64_t parse_size(std::string_view flag, std::string_view text, uint64_t most) {
    double bytes = 0;
    const std::string unit = lower(std::string(take_number(text, bytes)));
    for (const std::string prefix : {"", "k", "m", "g"}) {
        const bool matches =
            unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib");
        if (matches && bytes >= 1 && bytes <= static_cast<double>(most)) {
            return static_cast<uint64_t>(bytes);
        }
        bytes *= 1024;
    }
    refuse(flag, text, fmt::format("a size of at most {} MiB, such as 65536 or 1M", most >> 20));
}

uint64_t parse_mount_namespace(std::string_view flag, std::string_view text) {
    std::string_view word = trim(text);
    if (word.find('/') != std::string_view::npos) {
        const Fd file(
            open(std::string(word).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
        struct stat status{};
        if (!file || fstat(file.get(), &status) != 0) {
            fail_with_errno("cannot open " + in_quotes(word));
        }
        if (ioctl(file.get(), NS_GET_NSTYPE) == CLONE_NEWNS) {
            return status.st_ino;
        }
    } else if (word.starts_with("mnt:[") && word.ends_with(']')) {
        word = word.substr(5, word.size() - 6);
    }
    uint64_t id = 0;
    if (!take_number(word, id).empty() || id == 0) {
        refuse(flag, text, "a mount namespace's id, or a file such as /proc/PID/ns/mnt");
    }
    return id;
}

std::chrono::nanoseconds parse_time(std::string_view flag, std::string_view text,
                                    std::string_view default_unit) {
    constexpr std::array<std::pair<std::string_view, std::chrono::duration<double>>, 4> units{
        {{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};
    double number = 0;
    const std::string_view suffix = take_number(text, number);
    for (const auto &[name, unit] : units) {
        const auto time = number * unit;
        if (name == (suffix.empty() ? default_unit : suffix) && time.count() >= 1e-3 &&
            time <= 366 * 24h) {
            return std::chrono::round<std::chrono::nanoseconds>(time);
        }
    }
    refuse(flag, text,
           fmt::format("a time from 1ms to a year, in {} or with a unit (ms, s, m, h)",
                       default_unit == "s" ? "seconds" : "milliseconds"));
}

} // namespace perfattach::cli
