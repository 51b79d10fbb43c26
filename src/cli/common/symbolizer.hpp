// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/failure.hpp"

#include <perfattach/symbolizer.h>

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace perfattach::cli {

// The frames of some addresses. Their strings last as long as it does.
struct NamedFrames {
    std::unique_ptr<perfattach_names, decltype(&perfattach_names_close)> owner{
        nullptr, perfattach_names_close};
    std::vector<perfattach_frame> frames;
    bool has_exited = false; // they are named by what their process had mapped at an earlier call

    // The frames of each address, in order: the inlined ones, and then the function that has them.
    std::vector<std::span<const perfattach_frame>> by_address() const;
};

// Owns a perfattach_symbolizer, and tells each of its notes once.
class Symbolizer {
public:
    explicit Symbolizer(uint32_t flags = 0);

    NamedFrames name(std::span<const uint64_t> addresses, perfattach_name_opts opts);
    void tell_once(const std::string &message);

private:
    std::unique_ptr<perfattach_symbolizer, decltype(&perfattach_symbolizer_close)> symbolizer_{
        nullptr, perfattach_symbolizer_close};
    std::set<std::string> told_;
};

// Such as "main+0x1c at main.c:7 (/bin/app)".
std::string frame_text(const perfattach_frame &frame);
// The frame as the members of a JSON object, without the braces.
std::string frame_json(const perfattach_frame &frame);

// "kernel", "native", "jit" or "interpreted".
std::string_view frame_kind(const perfattach_frame &frame);

} // namespace perfattach::cli
