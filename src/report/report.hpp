// SPDX-License-Identifier: MIT
#pragma once

#include "profile/profile.hpp"
#include "report/output.hpp"

// A finished profile in each format. The writers share no state, so any thread may call them.
namespace perfattach {

inline constexpr perfattach_format last_format = PERFATTACH_FORMAT_ANNOTATED;

// Passes the bytes to `drain` in chunks, as they are produced.
void write_report(const Profile &profile, perfattach_format format, Output::Drain drain);

void write_pprof(const Profile &profile, Output &out);
void write_folded(const Profile &profile, Output &out);
void write_annotated(const Profile &profile, Output &out);
void write_json(const Profile &profile, Output &out);
void write_flame_graph(const Profile &profile, Output &out);
void write_otlp(const Profile &profile, Output &out);
void write_speedscope(const Profile &profile, Output &out);

} // namespace perfattach
