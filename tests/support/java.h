/* SPDX-License-Identifier: MIT */
/* Running fixtures/profile/Worker.java. TEST_JDK names another JDK than Debian's. */
#ifndef TESTS_SUPPORT_JAVA_H
#define TESTS_SUPPORT_JAVA_H

#include "runtimes.h"

#define CLASSES BUILD_FOLDER "/bin/java"

const char *jdk(void);

/* They take up to three flags. */
#define start_java(...) start_java_with(0, (const char *[3]){__VA_ARGS__})
struct worker *start_java_with(int namespaces, const char *const *flags);

struct perfattach_profiler *sample_java(const struct worker *worker);

#endif
