// SPDX-License-Identifier: MIT
#include <perfattach/version.h>

const char *perfattach_version() {
    return PERFATTACH_VERSION;
}
