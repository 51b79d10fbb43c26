/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the library and all the profiler's programs read. */
#ifndef PERFATTACH_BPF_PROFILER_GLOBALS_H
#define PERFATTACH_BPF_PROFILER_GLOBALS_H

#include "../profiler.h"

const volatile struct profiler_settings settings;
struct profiler_state state;

#endif
