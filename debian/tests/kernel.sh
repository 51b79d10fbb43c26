#!/bin/sh
# SPDX-License-Identifier: MIT
# The tests of the C API, against the installed library and the running kernel.
set -eux
cmake -S . -B "$AUTOPKGTEST_TMP" -DPERFATTACH_TESTS=installed
cmake --build "$AUTOPKGTEST_TMP" --parallel "$(nproc)"
ctest --test-dir "$AUTOPKGTEST_TMP" --parallel "$(nproc)" --output-on-failure --no-tests=error
