// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "kernel/bpf/kernel_btf.hpp"
#include "kernel/kernel.hpp"

#include <optional>

struct bpf_object_skeleton;

// Loading the library's own BPF programs.
namespace perfattach {

enum class BpfNeeds { basics, atomics };

// Returns why the caller cannot load the library's own programs, or nullopt if it can. It avoids
// libbpf, which prints on failure and may raise RLIMIT_MEMLOCK.
std::optional<Error> why_no_bpf(const Kernel &kernel, BpfNeeds needs = BpfNeeds::basics);

bool has_raw_tracepoint(const char *name);

// Returns a libbpf call's result, or throws if that is a negative errno.
int checked(int result, std::string_view action);

void load_skeleton(bpf_object_skeleton &skeleton, KernelBtf &types, std::string_view action);

} // namespace perfattach
