# SPDX-License-Identifier: MIT
perfattach_bpf_skeleton(firings ../fixtures/firings.bpf.c)
perfattach_bpf_skeleton(sender ../fixtures/sender.bpf.c)

# Gives a test program its main(), and everything in "support/support.h".
add_library(test_support STATIC
  harness.c intercept.c machine.c main.c meters.c programs.c require.c sets.c streams.c
  targets.c workloads.c)
target_include_directories(test_support PUBLIC ..)
target_link_libraries(test_support PUBLIC perfattach firings PkgConfig::cmocka Threads::Threads)
# Uprobes then find this function in a stripped test program too.
target_link_options(test_support INTERFACE LINKER:--export-dynamic-symbol=probed_function)

# Adds everything in "support/profiles.h".
add_library(profile_support STATIC java.c profiles.c runtimes.c waits.c workers.c
  $<TARGET_OBJECTS:touch_code>)
set(PERFATTACH_WORKERS ${PROJECT_BINARY_DIR} CACHE PATH "The build whose workers the tests profile")
target_compile_definitions(profile_support PUBLIC BUILD_FOLDER="${PERFATTACH_WORKERS}")
target_link_libraries(profile_support PUBLIC test_support m ${CMAKE_DL_LIBS})
add_dependencies(profile_support guest_workers)
