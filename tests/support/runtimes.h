/* SPDX-License-Identifier: MIT */
/* Finding a language's runtime, and reading its frames in a profile. */
#ifndef TESTS_SUPPORT_RUNTIMES_H
#define TESTS_SUPPORT_RUNTIMES_H

#include "waits.h"

/* Skips the test if the file is missing. */
const char *require_file(const char *path);

/* Gives the path in an environment variable, or else requires Debian's. */
const char *runtime_path(const char *variable, const char *debians);

/* TEST_LIBPYTHON, or else Debian's. */
const char *libpython(void);

/* Whether TEST_UNKNOWN_RUNTIME says that the runtime is of a version that the library refuses. */
bool is_runtime_unknown(void);

/* The frames that have a runtime and a source file, leaf first, as lines of "FUNCTION FILE:LINE".
 */
const char *source_frames(const struct stack *stack);

/* The index of the first frame from `from` on whose function has this part, or -1. */
int find_frame(const struct stack *stack, int from, const char *part);

/* Asserts that the stack has functions with these parts in this order, leaf first. */
#define assert_order(stack, ...) check_order((stack), (const char *[]){__VA_ARGS__, NULL})
void check_order(const struct stack *stack, const char *const *parts);

#endif
