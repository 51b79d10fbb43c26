#!/bin/sh
# SPDX-License-Identifier: MIT
# The README's example counts its page faults, built with pkg-config and with find_package.
set -eux
examples=$PWD/docs/examples
cd "$AUTOPKGTEST_TMP"
# shellcheck disable=SC2046 # The flags are several words.
gcc -o count "$examples/count.c" $(pkg-config --cflags --libs perfattach)
./count | grep -E '^[1-9][0-9]* ns, [1-9][0-9]+ page faults$'
cmake -S "$examples" -B build
cmake --build build --target count
build/count | grep -E '^[1-9][0-9]* ns, [1-9][0-9]+ page faults$'
perfattach stat --json -e page-faults -o - true | grep '"state":"exact"'
