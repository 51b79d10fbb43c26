// SPDX-License-Identifier: MIT
#pragma once

#include "runtimes/runtime.hpp"

namespace perfattach {

// Reads the resource attributes that an OpenTelemetry SDK publishes for its process (OTEP 4719).
std::unique_ptr<Runtime> make_otel_runtime(const RuntimeContext &context);

// The attributes with string values in a ProcessContext message. None if it is corrupt.
LabelSet decode_process_context(std::string_view message);

} // namespace perfattach
