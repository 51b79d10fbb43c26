# SPDX-License-Identifier: MIT
perfattach_bpf_skeleton(firings ../fixtures/firings.bpf.c)

# Gives a test program its main(), and everything in "support/support.h".
add_library(test_support STATIC
  harness.c intercept.c machine.c main.c programs.c require.c sets.c targets.c workloads.c)
target_include_directories(test_support PUBLIC ..)
target_link_libraries(test_support PUBLIC perfattach firings PkgConfig::cmocka Threads::Threads)
# Uprobes then find this function in a stripped test program too.
target_link_options(test_support INTERFACE LINKER:--export-dynamic-symbol=probed_function)
