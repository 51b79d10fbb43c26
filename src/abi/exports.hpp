// SPDX-License-Identifier: MIT
#pragma once

// Included before everything else in this folder. The rest of the library is hidden.
#include <stddef.h> // NOLINT(modernize-deprecated-headers): as the public headers include them
#include <stdint.h> // NOLINT(modernize-deprecated-headers)

#pragma GCC visibility push(default)
#include <perfattach/perfattach.h>
#pragma GCC visibility pop
