/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief The one header that callers include.
 *
 * These rules hold for every call:
 *
 * - A call returns a count or 0, or a negative errno. `opts` and `error` may be NULL.
 * - Options start with `size`, which must be set; in any other member, zero means default. A
 *   shorter struct is zero-extended; a longer one is accepted if its unknown bytes are zero.
 *   Unknown flags are refused.
 * - Results go into the caller's arrays, which come with their capacity and element size. Bytes
 *   that this library does not know are zeroed. Too small a capacity is `-ERANGE`.
 * - Inputs are copied, and file descriptors are duplicated, so the caller may free or close them on
 *   return. Returned descriptors are close-on-exec duplicates, for the caller to close.
 * - Any thread may make any call on a handle at any time, except close.
 * - Callers must accept states, flags, kinds and reasons that they do not know.
 */
#ifndef PERFATTACH_PERFATTACH_H
#define PERFATTACH_PERFATTACH_H

#include <perfattach/attach.h>
#include <perfattach/catalog.h>
#include <perfattach/count.h>
#include <perfattach/error.h>
#include <perfattach/inspect.h>
#include <perfattach/labels.h>
#include <perfattach/measurer.h>
#include <perfattach/meter.h>
#include <perfattach/metrics.h>
#include <perfattach/profile.h>
#include <perfattach/profile_files.h>
#include <perfattach/profiler.h>
#include <perfattach/record.h>
#include <perfattach/set.h>
#include <perfattach/snapshot.h>
#include <perfattach/stream.h>
#include <perfattach/symbolizer.h>
#include <perfattach/version.h>

#endif
