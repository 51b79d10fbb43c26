// SPDX-License-Identifier: MIT
#pragma once

// Included before everything else in this directory. The rest of the library is hidden.
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include <perfattach/perfattach.h>
#pragma GCC visibility pop
