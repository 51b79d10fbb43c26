// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/kernel.hpp"

#include <optional>

struct bpf_object_skeleton;

// Loading the library's own BPF programs.
namespace perfattach {

enum class BpfNeeds { basics, atomics };

// Why the caller cannot load the library's own programs, or nothing if it can. libbpf is not
// asked: where it fails it prints, and it may raise RLIMIT_MEMLOCK.
std::optional<Error> why_no_bpf(const Kernel &kernel, BpfNeeds needs = BpfNeeds::basics);

// Takes what libbpf returns: a negative errno on failure.
int checked(int result, std::string_view action);

void load_skeleton(bpf_object_skeleton &skeleton, std::string_view action);

} // namespace perfattach
