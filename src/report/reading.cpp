// SPDX-License-Identifier: MIT
#include "report/reading.hpp"

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "report/gzip.hpp"
#include "report/wording.hpp"

#include <perfattach/profile_files.h>

#include <iconv.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace perfattach {
namespace {

Error too_large() {
    return {EFBIG, PERFATTACH_REASON_LIMIT, "it is larger than the limit of {} MiB",
            PERFATTACH_READ_MAX_BYTES >> 20};
}

// PowerShell writes redirected text in UTF-16.
std::string from_utf16(std::string_view bytes) {
    std::string text(bytes.size() / 2 * 3, '\0');
    char *from = const_cast<char *>(bytes.data());
    char *to = text.data();
    size_t unread = bytes.size();
    size_t room = text.size();
    iconv_t converter = iconv_open("UTF-8", bytes.front() == '\xff' ? "UTF-16LE" : "UTF-16BE");
    if (reinterpret_cast<intptr_t>(converter) == -1) {
        throw system_error(errno, "convert it from UTF-16");
    }
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    if (unread != 0) {
        throw syntax_error("it starts as UTF-16, but is not; save it as UTF-8");
    }
    text.resize(text.size() - room);
    return text;
}

void read_text_format(std::string_view text, ProfileBuilder &builder) {
    if (constexpr std::string_view byte_order_mark = "\uFEFF"; text.starts_with(byte_order_mark)) {
        text.remove_prefix(byte_order_mark.size());
    }
    // Folded stacks can start with a bracket too, as in "[unknown];main".
    const std::string_view start = trim(text);
    const std::string_view second = trim(start.substr(start.empty() ? 0 : 1));
    if (start.starts_with("<?xml") || (start.starts_with('{') && second.starts_with('"'))) {
        throw syntax_error("it is {}; only pprof, folded stacks and an array of stacks in JSON can "
                           "be read",
                           start.starts_with('<') ? "XML, such as a flame graph"
                                                  : "a JSON object, such as speedscope's");
    }
    const bool is_json =
        start.starts_with('[') && (second.empty() || second.starts_with('{') || second == "]");
    (is_json ? read_json : read_folded)(text, builder);
}

// For a file that has counts, and does not state its period.
uint64_t likely_period(const Profile &profile) {
    Values running{};
    for (const Profile::Stack &stack : profile.stacks) {
        if (stack.state == state_running && stack.values[sample_count] != 0) {
            add_values(running, stack.values);
        }
    }
    if (running[sample_count] == 0) {
        return profile.totals[profile.weight()] / profile.totals[sample_count];
    }
    // Each event is taken to have as many samples as the next.
    return multiply_divide(running[event_weight], 1 + profile.other_events.size(),
                           running[sample_count]);
}

// A clock's late sample can have a longer period, which does not make the profile weighted.
void settle_period(Profile &profile) {
    const uint64_t count = profile.totals[sample_count];
    const uint64_t weight = profile.totals[event_weight];
    uint64_t shortest = profile.period != 0 ? profile.period : UINT64_MAX;
    for (const Profile::Stack &stack :
         profile.period == 0 ? profile.stacks : std::span<Profile::Stack>()) {
        if (stack.values[sample_count] != 0 && stack.values[event_weight] != 0) {
            shortest = std::min(shortest, stack.values[event_weight] / stack.values[sample_count]);
        }
    }
    double deviation = 0;
    for (const Profile::Stack &stack : profile.stacks) {
        deviation += std::abs(
            static_cast<double>(stack.values[event_weight]) -
            (static_cast<double>(stack.values[sample_count]) * static_cast<double>(shortest)));
    }
    const bool may_be_clock = profile.unit == "ns" || profile.event == unnamed_event;
    const bool is_uniform = !profile.is_wall() && profile.other_events.empty() &&
                            deviation <= (may_be_clock ? static_cast<double>(weight) / 20 : 0);
    if (!is_uniform) {
        profile.flags |= PERFATTACH_PROFILE_WEIGHTED;
    }
    if (profile.period == 0) {
        profile.period = std::max<uint64_t>(count == 0   ? 1
                                            : is_uniform ? shortest
                                                         : likely_period(profile),
                                            1);
    }
}

Profile parse_unnamed(std::string_view bytes) {
    if (bytes.size() > PERFATTACH_READ_MAX_BYTES) {
        throw too_large();
    }
    std::string decoded;
    if (bytes.starts_with("\x1f\x8b")) {
        gunzip(bytes, [&](std::string_view piece) {
            if (piece.size() > PERFATTACH_READ_MAX_BYTES - decoded.size()) {
                throw too_large().within("once unzipped");
            }
            decoded += piece;
        });
        bytes = decoded;
    }
    ProfileBuilder builder;
    // Any protobuf of pprof's has a small tag or length early on, and text has none.
    const auto is_binary = [](unsigned char byte) { return byte < '\t'; };
    if (bytes.starts_with("PERFILE2")) {
        throw syntax_error("it is a perf.data file; fold the output of 'perf script' first");
    }
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
        read_text_format(from_utf16(bytes), builder);
    } else if (std::ranges::any_of(bytes.substr(0, 4096), is_binary)) {
        read_pprof(bytes, builder);
    } else {
        read_text_format(bytes, builder);
    }
    Profile profile = builder.finish();
    settle_period(profile);
    return profile;
}

std::string read_to_end(int fd) {
    struct stat status{};
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size - lseek(fd, 0, SEEK_CUR) > PERFATTACH_READ_MAX_BYTES) {
        throw too_large();
    }
    constexpr size_t piece = 64 << 10;
    std::string bytes;
    while (bytes.size() <= PERFATTACH_READ_MAX_BYTES) {
        const size_t size = bytes.size();
        bytes.resize(size + piece);
        const ssize_t got = read(fd, &bytes[size], piece);
        pollfd input{fd, POLLIN};
        if (got < 0 && errno != EINTR &&
            (errno != EAGAIN || (poll(&input, 1, -1) < 0 && errno != EINTR))) {
            throw Error(errno, PERFATTACH_REASON_SYSTEM, "{}", errno_text(errno));
        }
        bytes.resize(size + std::max<ssize_t>(got, 0));
        if (got == 0) {
            break;
        }
    }
    return bytes;
}

Profile with_name(std::string_view name, const std::function<Profile()> &read) try {
    Profile profile = read();
    if (profile.title.empty()) {
        profile.title = printable(name);
    }
    return profile;
} catch (const Error &error) {
    throw error.within("cannot read " + (name.empty() ? "the profile" : quote(name)));
}

} // namespace

Profile parse_profile(std::string_view bytes, std::string_view name) {
    return with_name(name, [&] { return parse_unnamed(bytes); });
}

Profile read_profile(int fd, std::string_view name) {
    return with_name(name, [&] { return parse_unnamed(read_to_end(fd)); });
}

void set_event(Profile &profile, const ValueType &event, bool is_wall) {
    profile.event = printable(event.name);
    profile.unit = printable(event.unit);
    profile.value_types = value_types_for(profile.event, profile.unit, is_wall);
    // Another program's nanoseconds may be of anything, such as delays.
    if (!is_cpu_clock(profile.event)) {
        profile.value_types[event_weight] = value_type_of({profile.event, profile.unit});
    }
    profile.flags |= is_wall ? uint32_t{PERFATTACH_INFO_FLAG_WALL} : 0;
}

Values values_in_file(const Profile::Stack &stack, uint64_t count, uint64_t weight, bool is_wall) {
    return is_wall ? Values{count, stack.state == state_running ? weight : 0, weight}
                   : Values{count, weight};
}

} // namespace perfattach
