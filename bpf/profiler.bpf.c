/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The profiler's programs: they filter samples in the kernel and stream them to the library. */
#include <linux/bpf.h>

#include "profiler/off_cpu.h"
#include "profiler/on_cpu.h"
#include "profiler/sleepers.h"

char program_license[] SEC("license") = "Dual MIT/GPL";
