// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"

#include <optional>
#include <string_view>

// Text that all the formats share.
namespace perfattach {

// Shown in place of a cut stack's missing callers.
inline constexpr std::string_view cut_marker = "[truncated]";

// Shown for a stack that has no frames, or none of the user's where it should.
inline constexpr std::string_view no_stack_marker = "[no stack]";

inline bool is_weighted(const Profile &profile) {
    return (profile.flags & PERFATTACH_PROFILE_WEIGHTED) != 0;
}

inline constexpr std::array<std::string_view, state_count> state_names{"running", "runnable",
                                                                       "blocked"};

std::optional<ThreadState> state_called(std::string_view name);

// Such as "cut_by_copy".
std::string_view end_name(perfattach_stack_end end);
std::optional<perfattach_stack_end> end_called(std::string_view name);

// Whether an event with this name counts CPU time.
bool is_cpu_clock(std::string_view event);

// The labels that tie a sample to a trace.
inline constexpr std::string_view trace_label = "trace_id";
inline constexpr std::string_view span_label = "span_id";

// A location's frame names, the innermost first. An unnamed frame is shown as "libc.so.6+0x271d0",
// with the offset of its function's start if that is known.
std::vector<std::string> frame_names(const Profile &profile, const Profile::Location &location);

// `cut_marker`, `no_stack_marker`, or "" for a stack that needs neither. Readers drop a sample that
// has no frame.
std::string_view missing_root(const Profile::Stack &stack);

// Pyroscope uses a value type's name in a metric name, and so rejects punctuation in it.
std::string type_name(std::string name);

std::string json_string(std::string_view text);
// Appends to a list with commas.
void append_element(std::string &list, std::string_view element);

// It has a text or a number.
struct SampleLabel {
    std::string key;
    std::string_view text;
    uint64_t number = 0;
};

// Adds the stack's state and labels to `ours`, and leaves out those that are "" or 0. Readers
// reject a key that comes twice. So the caller's label replaces ours, and a sampled program's,
// which must not pose as either, gets the prefix "label_".
std::vector<SampleLabel> sample_labels(const Profile &profile, const Profile::Stack &stack,
                                       std::vector<SampleLabel> ours);

// Such as "490 samples of cpu-clock in 10.00 s".
std::string headline(const Profile &profile);

// Such as "2026-01-31 12:00:00 UTC" and "999 Hz", where they are known.
std::vector<std::string> time_and_rate(const Profile &profile);

// How the facts about numbers of samples end. Files of every release have these words.
inline constexpr std::string_view with_a_cut_stack = " with a cut stack";
inline constexpr std::string_view lost_to_buffer = " lost to a full buffer";
inline constexpr std::string_view lost_to_memory = " lost to the memory budget";
inline constexpr std::string_view lost_otherwise = " lost for another cause";

// The source, and whatever is missing from the profile: a few words each.
std::vector<std::string> summary_facts(const Profile &profile);

// The notes' messages, made printable.
std::vector<std::string> note_texts(const Profile &profile);

} // namespace perfattach
