// SPDX-License-Identifier: MIT
#include "unit/report_samples.hpp"

#include "report/report.hpp"

#include <array>
#include <cstdio>

using namespace perfattach;

namespace unit {

Profile sample_profile() {
    Profile profile{.event = "cpu-clock",
                    .unit = "ns",
                    .time_ns = 1'700'000'000'000'000'000,
                    .duration_ns = 2'000'000'000,
                    .period = 1000,
                    .totals = {100, 100'000},
                    .lost_buffer = 2,
                    .lost_memory = 1,
                    .unsampled = 1'500'000,
                    .source = PERFATTACH_SOURCE_RING,
                    .stack_bytes = 16384,
                    .value_types = value_types_for("cpu-clock", "ns")};
    profile.mappings = {{"[kernel]", "", 0xffff0000, 0xffffffff, 0, FrameKind::kernel},
                        {"/lib/libc.so.6", "c0ffee", 0x7f000, 0x8f000, 0x27000},
                        {"/bin/app", "abcdef", 0x1000, 0x2000, 0x400},
                        {}};
    profile.locations = {{2, 0x1010, 0x410, 0x10, {{"main", "app.c", 7}}},
                         {2, 0x1120, 0x520, 0x20, {{"helper", "app.h", 3}, {"work", "app.c", 12}}},
                         {2, 0x1124, 0x524, 0x24, {{"helper", "app.h", 4}, {"work", "app.c", 12}}},
                         {2, 0x1100, 0x500, 0, {{"work", "app.c", 10}}},
                         {1, 0x7f24a, 0x2724a, 0, {}},
                         {0, 0xffff0008, 0xffff0008, 8, {{"sys_read"}}, FrameKind::kernel},
                         {2, 0x1200, 0x600, 0, {{awkward}}},
                         {3, 0xdead, 0xdead, 0, {}}};
    profile.tasks = {
        {"app", "/bin/app", "/pod/one", "c0de", 10, 10, 4026531841, 77, {{"pod", "web"}}},
        {"app", "/bin/app", "/pod/one", "c0de", 10, 11, 4026531841, 77, {{"pod", "web"}}},
        {awkward, awkward, awkward, "", 20, 20, 5, 6, {{awkward, awkward}, {"pid", "theirs"}}},
        {"worker 1"}};
    profile.stacks = {{0, {1, 0}, {40, 40'000}, PERFATTACH_STACK_COMPLETE},
                      {0, {5, 4, 0}, {30, 30'000}, PERFATTACH_STACK_COMPLETE},
                      {1, {2, 0}, {15, 15'000}, PERFATTACH_STACK_FRAME_POINTERS},
                      {0, {3}, {10, 10'000}, PERFATTACH_STACK_CUT_BY_COPY},
                      {2, {7, 6}, {4, 4000}, PERFATTACH_STACK_COMPLETE},
                      {3, {}, {1, 1000}, PERFATTACH_STACK_NO_USER}};
    profile.notes = {Error(EPERM, PERFATTACH_REASON_PERMISSION, "no names in <\n\xff>")};
    return profile;
}

Profile wall_profile() {
    Profile profile = sample_profile();
    profile.flags = PERFATTACH_INFO_FLAG_WALL | PERFATTACH_PROFILE_WEIGHTED;
    profile.value_types = value_types_for(profile.event, profile.unit, true);
    for (Profile::Stack &stack : profile.stacks) {
        const uint64_t count = stack.values[sample_count];
        stack.state = count == 40 ? state_running : count == 15 ? state_runnable : state_blocked;
        stack.values = {count, count == 40 ? count * 1'000'000 : 0, count * 1'000'000};
        stack.is_idle = count == 10;
    }
    profile.stacks.back().end = PERFATTACH_STACK_UNSAMPLED;
    profile.totals = {100, 40'000'000, 100'000'000};
    return profile;
}

Profile managed_profile() {
    using enum FrameKind;
    Profile profile = sample_profile();
    profile.mappings = {{"/bin/app", "abcdef", 0x1000, 0x2000, 0x400},
                        {.file = "[kernel]", .kind = kernel},
                        {.kind = interpreted, .runtime = "cpython"},
                        {.start = 0x5000, .limit = 0x6000, .kind = jit, .runtime = "jvm"},
                        {.start = 0x5000, .limit = 0x6000, .kind = interpreted, .runtime = "jvm"},
                        {.file = "/memfd:code", .start = 0x7000, .limit = 0x8000, .kind = jit}};
    profile.locations = {
        {0, 0x1010, 0x410, 0x10, {{"main"}}},
        {1, 0, 0, 8, {{"sys_read"}}, kernel},
        {2, 0, 0, 0, {{"run", "/srv/a/job.py", 3}}, interpreted},
        {2, 0, 0, 0, {{"run", "/srv/b/job.py", 9}}, interpreted},
        {3, 0x5800, 0x5800, 0, {{"Cart.sum", "Cart.java", 5}, {"Shop.sell", "Shop.java", 21}}, jit},
        {4, 0x5010, 0x5010, 0, {{"Shop.sell", "Shop.java", 20}}, interpreted},
        {5, 0x7010, 0x10, 0, {{"tick"}}, jit}};
    profile.tasks = {
        {.comm = "python", .pid = 1}, {.comm = "java", .pid = 2}, {.comm = "node", .pid = 3}};
    profile.stacks = {{0, {2, 0}, {40, 40'000}, PERFATTACH_STACK_COMPLETE},
                      {0, {1, 3, 0}, {25, 25'000}, PERFATTACH_STACK_COMPLETE},
                      {1, {4, 0}, {20, 20'000}, PERFATTACH_STACK_COMPLETE},
                      {1, {5, 0}, {10, 10'000}, PERFATTACH_STACK_COMPLETE},
                      {2, {6, 0}, {5, 5000}, PERFATTACH_STACK_COMPLETE}};
    profile.notes.clear();
    return profile;
}

Profile large_profile(uint32_t stacks, uint32_t depth) {
    Profile profile{.event = "cpu-clock",
                    .unit = "ns",
                    .totals = {stacks, stacks},
                    .value_types = value_types_for("cpu-clock", "ns")};
    profile.mappings = {{"/bin/app"}};
    profile.tasks = {{"app"}};
    for (uint32_t i = 0; i < stacks; i++) {
        profile.locations.push_back({.lines = {{fmt::format("f{}", i)}}});
        profile.stacks.push_back({0, std::vector<uint32_t>(depth, i % 7), {1, 1}});
        profile.stacks.back().locations.front() = i;
    }
    return profile;
}

std::string render(const Profile &profile, perfattach_format format) {
    std::string text;
    write_report(profile, format, [&](std::string_view bytes) { text += bytes; });
    return text;
}

std::string output_of(const Folder &folder, const std::string &command) {
    const std::string line = fmt::format("cd '{}' && {{ {}; }} 2>&1", folder.path(""), command);
    FILE *pipe = popen(line.c_str(), "re"); // NOLINT(cert-env33-c): the commands are our own
    assert_non_null(pipe);
    std::string text;
    for (std::array<char, 4096> piece; fgets(piece.data(), piece.size(), pipe);) {
        text += piece.data();
    }
    assert_text(pclose(pipe) == 0 ? "" : command + " failed: " + text, "");
    return text;
}

} // namespace unit
